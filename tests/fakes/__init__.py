"""GitHub and the model, faked over HTTP, failures included."""

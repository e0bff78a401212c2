"""GitHub, Slack, models and other servers, faked over HTTP, failures included."""

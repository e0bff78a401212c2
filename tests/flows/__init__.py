"""The daemon as people meet it: webhooks in, comments and commits out."""

"""The GitHub client, over HTTP."""

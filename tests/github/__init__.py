"""The GitHub client and the mirror, over HTTP."""

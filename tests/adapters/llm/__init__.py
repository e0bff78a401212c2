"""The model adapter, over HTTP."""

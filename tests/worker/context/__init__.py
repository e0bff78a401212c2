"""Tests of `worker.context`."""

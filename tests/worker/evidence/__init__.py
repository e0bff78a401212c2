"""Tests of `worker.evidence`."""

"""Tests of `worker.skills`."""

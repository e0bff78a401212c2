"""Tests of `worker.memory`."""

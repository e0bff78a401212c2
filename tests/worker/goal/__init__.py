"""Tests of `worker.goal`."""

"""Tests of `worker.journal`."""

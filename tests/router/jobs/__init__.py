"""Tests of `router.jobs`."""

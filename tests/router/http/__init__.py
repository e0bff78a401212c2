"""Tests of `router.http`."""

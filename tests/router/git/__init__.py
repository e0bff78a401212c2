"""Tests of `router.git`."""

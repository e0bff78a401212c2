"""Tests of `router.routing`."""

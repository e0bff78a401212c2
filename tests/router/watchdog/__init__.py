"""Tests of `router.watchdog`."""

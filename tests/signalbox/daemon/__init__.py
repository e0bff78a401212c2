"""Tests of `signalbox.daemon`."""

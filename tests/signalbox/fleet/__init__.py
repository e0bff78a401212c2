"""Tests of `signalbox.fleet`."""

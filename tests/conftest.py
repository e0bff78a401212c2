"""Fixtures that every test can use."""

import os

import pytest


@pytest.fixture(autouse=True)
def _sealed_environment(monkeypatch, tmp_path):
    """No test sees the developer's keys or config, or reaches their Docker engine."""
    for name in list(os.environ):
        if name.startswith(("SIGNALBOX_", "OPENAI_", "ANTHROPIC_", "DOCKER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-docker.sock")

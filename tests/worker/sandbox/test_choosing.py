"""`auto` takes the first sandbox that works, and otherwise says what to do."""

import asyncio
import os
import socket
import subprocess
import sys

import pytest

from tests.support.rig.parts import program
from worker.sandbox.base import SandboxError
from worker.sandbox.choose import choose_engine
from worker.sandbox.docker import api
from worker.settings import WorkerSettings


def chosen(data_dir, **settings):
    engine = asyncio.run(choose_engine(WorkerSettings(**settings), data_dir))
    asyncio.run(engine.close())
    return engine.name


def test_auto_prefers_docker(service, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", service.host)
    assert chosen(tmp_path, image=service.image) == "docker"


def test_auto_moves_on_at_once_when_no_engine_listens(tmp_path, monkeypatch):
    program("bwrap")
    monkeypatch.setattr(api, "_CONNECT_SECONDS", 3600)  # to wait for it would be to hang
    assert chosen(tmp_path / "data") == "bubblewrap"
    assert not list((tmp_path / "data").iterdir())


def test_an_engine_that_never_answers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "_CONNECT_SECONDS", 0.2)
    monkeypatch.setattr(api, "_REQUEST_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(SandboxError, match="timed out"):
            chosen(tmp_path, sandbox="docker")


def test_an_explicit_choice_never_falls_back(tmp_path):
    with pytest.raises(SandboxError, match=r"^docker could not be reached \(No such file or directory\); start Docker"):
        chosen(tmp_path, sandbox="docker")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "bubblewrap is not installed; install"),
        ("echo 'No permissions to create a namespace' >&2; exit 1", "No permissions to create a namespace"),
    ],
)
def test_with_neither_the_error_gives_both_causes(script, cause, tmp_path, monkeypatch):
    if script:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError) as raised:
        chosen(tmp_path)
    message = str(raised.value)
    assert cause in message and f"start Docker or Podman at {os.environ['DOCKER_HOST']}" in message
    assert message[0].islower() and not message.endswith(".") and "\n" not in message


def test_the_docker_sdk_is_not_imported_until_it_is_needed():
    check = "import sys, worker.sandbox.choose; sys.exit('docker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0

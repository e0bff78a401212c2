"""Which `[repos]` table a local checkout gets."""

import asyncio
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from signalbox.config.model import parse_config
from signalbox.daemon.worker import build_settings
from tests.support.rig.parts import program

pytestmark = pytest.mark.usefixtures("names")

TABLE = """
[repos."Acme/api"]
setup = "make deps"
egress = ["example.org"]
registries = [{ kind = "npm", url = "https://npm.example.org" }]
"""
ENTERPRISE = 'api_url = "https://git.example.com/api/v3"'
FOLDER = 'git_url = "file:///srv/my%20git/"'


def git(folder, *args):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *args], cwd=folder, check=True)


def clone_of(folder, origin):
    git(folder, "init", "-q")
    git(folder, "remote", "add", "origin", origin)
    return folder


def given(checkout, github=""):
    config = parse_config(f"[github]\n{github}\n{TABLE}".encode(), Path("signalbox.toml"))
    told = []
    table = asyncio.run(build_settings(config, str(checkout), SimpleNamespace(show_progress=told.append)))
    assert bool(told) == bool(table.setup and not table.registries)
    assert bool(table.registries) == bool(table.egress)
    return "all" if table.registries else "recipe" if table.setup else "nothing"


@pytest.mark.parametrize(
    ("origin", "github", "expected"),
    [
        ("https://github.com/acme/api", "", "all"),
        ("https://me:secret@GitHub.com:443/ACME/Api.git/", "", "all"),
        ("git@github.com:acme/api.git", "", "all"),
        ("GitHub.com:/acme/api", "", "all"),
        ("ssh://git@ssh.github.com:443/acme/api.git", "", "all"),
        ("git@git.example.com:acme/api.git", ENTERPRISE, "all"),
        ("/srv/my git/acme/api.git", FOLDER, "all"),
        ("https://github.com/acme/api", FOLDER, "all"),
        ("https://github.com/acme/api", ENTERPRISE, "recipe"),
        ("https://github.com@example.org/acme/api", "", "recipe"),
        ("https://github.com/stranger/acme/api", "", "recipe"),
        ("git@github.com.example.org:acme/api", "", "recipe"),
        ("file:///home/me/acme/api", FOLDER, "recipe"),
        ("https://github.com/fork/api", "", "nothing"),
        ("https://github.com/acme/api-docs", "", "nothing"),
        ("https://[broken/acme/api", "", "nothing"),
    ],
)
def test_access_goes_only_to_a_clone_from_the_configured_github(tmp_path, origin, github, expected):
    assert given(clone_of(tmp_path, origin), github) == expected


def test_a_worktree_has_its_clones_origin_and_other_folders_have_none(tmp_path):
    assert given(tmp_path) == given(tmp_path / "gone") == "nothing"
    git(clone_of(tmp_path, "https://github.com/acme/api"), "commit", "-q", "--allow-empty", "-m", "Start")
    git(tmp_path, "worktree", "add", "-q", "side")
    assert given(tmp_path / "side") == "all"


@pytest.mark.parametrize(("host", "expected"), [("github.com", "all"), ("example.org", "recipe")])
def test_an_ssh_alias_counts_as_the_host_that_it_stands_for(tmp_path, monkeypatch, host, expected):
    (tmp_path / "config").write_text(f"Host Work\n  HostName {host}\n")
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {program("ssh")} -F {tmp_path}/config "$@"\n')  # it ignores $HOME
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert given(clone_of(tmp_path, "git@Work:acme/api.git")) == expected

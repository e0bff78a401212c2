import io
import json
import logging
import os
import sys
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from signalbox.cli import main
from signalbox.demo.remote import BareRepository
from tests.fakes.github import TOKEN
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.github.keys import app_secrets
from tests.rig.world import FILES, REPO, SECRET, as_toml, rule
from tests.setup.app_github import AppGitHub


@pytest.fixture(autouse=True)
def _own_folder_and_environment(_sealed_environment, tmp_path, monkeypatch):
    """The commands add `secrets.env` to the environment, and no test may start a real browser."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))  # spares each client loading certificates that no fake uses
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "MODEL_API_KEY", "DEEPSEEK_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("webbrowser.open", lambda link: None)
    with mock.patch.dict(os.environ):
        yield
    logging.getLogger().handlers.clear()


@dataclass
class Outcome:
    code: int
    out: str
    err: str


class _Keyboard(io.StringIO):
    def isatty(self):
        return True


def signalbox(*args, typed=None):
    """Runs the command in this process, and leaves the environment as a new process would. `typed` are answers."""
    out, err = io.StringIO(), io.StringIO()
    keyboard = io.StringIO() if typed is None else _Keyboard("".join(f"{line}\n" for line in typed))
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ))
        stack.enter_context(mock.patch.multiple(sys, argv=["signalbox", *map(str, args)], stdin=keyboard))
        stack.enter_context(mock.patch("getpass.getpass", side_effect=lambda _prompt: keyboard.readline().rstrip("\n")))
        stack.enter_context(redirect_stdout(out))
        stack.enter_context(redirect_stderr(err))
        ending = stack.enter_context(pytest.raises(SystemExit))
        main()
    assert keyboard.read() == "", "not every answer was asked for"
    return Outcome(ending.value.code or 0, out.getvalue(), err.getvalue())


def write_config(**tables):
    tables = {"worker": {"sandbox": "none"}} | tables
    Path("signalbox.toml").write_text("".join(f"{key} = {as_toml(value)}\n" for key, value in tables.items()))


def doctor(*args):
    """The findings by name, with the service's in front: "github events"."""
    outcome = signalbox("doctor", "--json", *args)
    findings = {
        f"{each['section']} {each['check']}".removeprefix("signalbox "): each for each in json.loads(outcome.out)
    }
    assert outcome.code == int(any(each["status"] == "failed" for each in findings.values()))
    assert all(each["fix"] for each in findings.values() if each["status"] in ("failed", "warning"))
    return findings


def troubles(findings, section):
    return {
        name: each["status"]
        for name, each in findings.items()
        if each["section"] == section and each["status"] in ("failed", "warning")
    }


@pytest.fixture(scope="session")
def remotes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remotes")
    return folder, BareRepository(folder / f"{REPO}.git", FILES)


@pytest.fixture
def github(remotes):
    with closing(AppGitHub(REPO, remotes[1], SECRET, prefix="/api/v3")) as fake:
        yield fake


@pytest.fixture
def configure_github(github, remotes):
    def configure(*, as_app=False, site=None, **tables):
        for name, value in (app_secrets() if as_app else {"token": TOKEN}).items():
            os.environ[f"SIGNALBOX_GITHUB_{name.upper()}"] = value
        table = {"api_url": github.url, "git_url": remotes[0].as_uri(), **(site or {})}
        write_config(**{"github": table, "rules": [rule(repos=[REPO])], **tables})

    return configure


@pytest.fixture
def slack():
    with closing(FakeSlack()) as fake:
        yield fake


@pytest.fixture
def model():
    with closing(FakeModel()) as fake:
        yield fake

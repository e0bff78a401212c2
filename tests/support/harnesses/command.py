"""The `signalbox` command, run in this process."""

import io
import json
import os
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from signalbox.cli import main
from tests.support.rig.world import as_toml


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

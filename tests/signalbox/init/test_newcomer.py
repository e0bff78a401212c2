"""The manual's path with real processes: `init` on a terminal, `doctor`, an observed request and then a live one."""

import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.github.apps import Form
from tests.support.fakes.model import KEY, chooses
from tests.support.fakes.slack_server import APP_TOKEN, BOT_TOKEN
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER
from tests.support.harnesses.command import doctor, signalbox, troubles
from tests.support.rig.daemons import DaemonProcess
from tests.support.rig.parts import program
from tests.support.rig.processes import SIGNALBOX, Fork, spawn
from tests.support.rig.waiting import until

pytestmark = pytest.mark.slow

CONFIG = Path("signalbox.toml")
HIDDEN = "Enter to skip)"


def converse(args, script):
    """Answers each prompt of `script` in turn, and returns all that the terminal showed."""
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    process, shown = subprocess.Popen([SIGNALBOX, *args], start_new_session=True, **streams), bytearray()

    def read_on():
        while select.select([terminal], [], [], 0)[0]:
            shown.extend(os.read(terminal, 65_536))
        return shown.decode(errors="ignore")

    try:
        for prompt, answer in script:
            seen = len(shown.decode(errors="ignore"))
            until(lambda: prompt in read_on()[seen:], lambda: f"{prompt!r} after {shown}")  # noqa: B023
            if prompt == HIDDEN:  # turning echo off also discards what was typed before
                until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO, "echo to be off")
            os.write(terminal, f"{answer() if callable(answer) else answer}\n".encode())
        until(lambda: read_on() and process.poll() is not None, lambda: f"the end after {shown}", 20)
        assert process.returncode == 0, read_on()
        return read_on()
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(other_end)


@contextmanager
def serving(slack, launch):
    daemon = DaemonProcess(Path.cwd(), Path("daemon.log"), {}, launch)
    try:
        until(lambda: slack.connections, "Socket Mode")
        yield
    finally:
        daemon.stop()
    until(lambda: not slack.connections, "the socket to close")


def test_from_nothing_to_a_live_answer_on_both_services(github, slack, model, remotes):
    program("bwrap")
    github.has_webhook, github.permissions = False, {"maintainer": "write"}

    def address():
        return github.confirm(Form(Path(".signalbox/github-app-form.html").read_text()))

    shown = converse(
        ["init", "--github-api-url", github.url],
        [
            *[("on GitHub?", "y"), ("in Slack?", "y"), ("Repositories", "acme/api"), ("Preset", "strict")],
            *[("Members who", MAINTAINER), ("Channels", GENERAL)],
            *[("Model provider", "openai-compatible"), ("Model name", "scripted"), ("Its URL", model.url)],
            *[("need a key?", "y"), (HIDDEN, KEY)],
            *[("App now?", "y"), ("address here", "no idea"), ("holds no code", address)],
            *[(HIDDEN, BOT_TOKEN), (HIDDEN, APP_TOKEN)],
        ],
    )
    assert not [secret for secret in (KEY, BOT_TOKEN, APP_TOKEN, "PRIVATE KEY-") if secret in shown]
    fakes = f'[slack]\napi_url = "{slack.api_url}"\n[github]\npoll_seconds = 0.2\ngit_url = "{remotes[0].as_uri()}"\n'
    text = CONFIG.read_text().replace("[github]\n", fakes)
    CONFIG.write_text(text.replace('# listen = "127.0.0.1:8700"', 'listen = "127.0.0.1:0"'))
    model.will(calls("ready"))
    findings = doctor()
    assert not [name for section in ("signalbox", "github", "slack") for name in troubles(findings, section)]

    model.will_triage(chooses("open"), chooses("open"))
    with serving(slack, spawn):
        observed = github.open_issue("maintainer", "A question", "@signalbox what does this repository do?")
        slack.post(MAINTAINER, "@signalbox what does the api repository do?")
        until(lambda: signalbox("events").out.count("opened (observed)") == 2, lambda: signalbox("events").out)
    assert not github.posts(observed) and not slack.writes

    CONFIG.write_text(CONFIG.read_text().replace('mode = "observe"', 'mode = "live"'))
    model.otherwise = says("It greets people.")
    with serving(slack, Fork):
        asked = github.open_issue("maintainer", "A question", "@signalbox what does this repository do?")
        message = slack.post(MAINTAINER, "@signalbox what does the api repository do?")
        until(lambda: "It greets people." in "".join(github.posts(asked)), lambda: signalbox("events").out)
        until(lambda: "It greets people." in "".join(slack.posts(message)), lambda: signalbox("events").out)
        assert doctor()["database"]["detail"].endswith("no feed failing")
    assert not github.posts(observed)


@pytest.mark.parametrize("preset", [("solo", "--login", "maintainer"), ("team",)], ids=lambda flags: flags[0])
def test_a_preset_passes_doctor_and_goes_live_with_no_restart(github, model, remotes, monkeypatch, preset):
    program("bwrap")
    github.has_webhook, github.permissions, github.login = False, {"maintainer": "write"}, "maintainer"
    monkeypatch.setenv("SIGNALBOX_GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    flags = ["--provider", "openai-compatible", "--model", "scripted", "--base-url", model.url]
    flags += ["--api-key-env", "MODEL_API_KEY", "--github-api-url", github.url, "--repo", "acme/api"]
    assert "No restart is needed" in signalbox("init", *flags, "--preset", *preset).out
    fakes = f'[github]\npoll_seconds = 0.2\ngit_url = "{remotes[0].as_uri()}"\n'
    text = CONFIG.read_text().replace("[github]\n", fakes)
    CONFIG.write_text(text.replace('# listen = "127.0.0.1:8700"', 'listen = "127.0.0.1:0"'))
    model.will(calls("ready"))
    findings = doctor()
    assert not [name for section in ("signalbox", "github") for name in troubles(findings, section)]

    model.otherwise = says("It greets people.")
    daemon = DaemonProcess(Path.cwd(), Path("daemon.log"), {}, Fork)
    try:
        CONFIG.write_text(CONFIG.read_text().replace('mode = "observe"', 'mode = "live"'))
        until(lambda: daemon.logged("policy.reloaded"), "the reload")
        asked = github.open_issue("maintainer", "A question", "@signalbox what does this repository do?")
        until(lambda: "It greets people." in "".join(github.posts(asked)), lambda: signalbox("events").out)
    finally:
        daemon.stop()

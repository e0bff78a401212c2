import plistlib
import subprocess
import tomllib
from configparser import ConfigParser
from pathlib import Path

import pytest

from signalbox.fleet.supervisor import HAND_OVER_SECONDS
from tests.support.rig.parts import program
from tests.support.rig.processes import SIGNALBOX

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
UNITS = ("signalbox.service", "signalbox-worker.service")


def service_of(name):
    unit = ConfigParser(interpolation=None)
    unit.read(DEPLOY / name)
    return unit["Service"]


@pytest.mark.parametrize("name", UNITS)
def test_systemd_finds_no_fault(name, tmp_path):
    (tmp_path / name).write_text((DEPLOY / name).read_text().replace("/opt/signalbox/bin/signalbox", SIGNALBOX))
    checked = subprocess.run([program("systemd-analyze"), "verify", tmp_path / name], capture_output=True, text=True)
    # An unknown key is only a warning, and the machine's own units can have faults too.
    assert checked.returncode == 0 and name not in checked.stderr, checked.stderr


def test_a_worker_host_has_its_own_user_and_time_to_hand_over():
    router, worker = map(service_of, UNITS)
    assert worker["User"] != router["User"] and worker["StateDirectory"] != router["StateDirectory"]
    assert worker["KillMode"] == "mixed" and int(worker["TimeoutStopSec"]) > HAND_OVER_SECONDS


def test_the_launch_agent_becomes_the_daemon_in_its_folder(tmp_path):
    for folder in ("signalbox", ".local/bin", "Library/Logs"):
        (tmp_path / folder).mkdir(parents=True)
    stand_in = tmp_path / ".local/bin/signalbox"
    stand_in.write_text('#!/bin/sh\necho "$$ $PWD $*" >&2\n')
    stand_in.chmod(0o755)
    agent = plistlib.loads((DEPLOY / "signalbox.plist").read_bytes())

    with subprocess.Popen(agent["ProgramArguments"], env={"HOME": tmp_path, **agent["EnvironmentVariables"]}) as job:
        assert job.wait() == 0

    assert (tmp_path / "Library/Logs/signalbox.log").read_text() == f"{job.pid} {tmp_path}/signalbox serve\n"


def test_an_image_is_built_from_the_wheels_packages_and_nothing_private():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    first, *rest = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#"))
    sent = {line[1:] for line in rest if line.startswith("!")}
    assert (first, sent) == ("*", {*wheel["packages"], "pyproject.toml", "README.md", "requirements.txt"})

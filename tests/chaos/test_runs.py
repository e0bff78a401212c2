"""A short run with every kind of fault passes, and one with a safety mechanism taken out does not."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.faults import KINDS
from tests.rig.parts import program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def chaos(*args):
    for name in ("bwrap", "redis-server", "unshare", "setpriv"):
        program(name)
    command = [sys.executable, "-m", "tests.chaos", *map(str, args)]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True)
    print(run.stdout)
    return run


def test_no_kind_of_fault_loses_or_repeats_anything():
    run = chaos("--seed", 1, "--tickets", 16, "--faults", len(KINDS))
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "PASSED")


@pytest.mark.parametrize(
    ("mechanism", "faults", "violation"),
    [("fencing", ["host_frozen"], "second reply"), ("lookup", ["comment_dropped", "message_dropped"], "sent twice")],
)
def test_the_checker_fails_a_run_without(mechanism, faults, violation):
    """This seed begins with a question on each service."""
    run = chaos("--seed", 197, "--tickets", 2, "--faults", len(faults), "--only", *faults, "--without", mechanism)
    assert run.returncode == 1
    assert set(re.findall(r"^  ([a-z ]+):", run.stdout.partition("FAILED")[2], re.MULTILINE)) == {violation}
    shutil.rmtree(run.stdout.split()[-1])  # its logs

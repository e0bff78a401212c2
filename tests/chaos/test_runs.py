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

# This seed begins with a question on each service. A second turn on the frozen host would go wrong in its own way.
ONE_FROZEN_WORKER = "--seed 197 --tickets 1 --spares 0 --faults 1 --only host_frozen"
TWO_DROPPED_POSTS = "--seed 197 --tickets 2 --faults 2 --only comment_dropped message_dropped"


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
    ("mechanism", "scene", "violation"),
    [("fencing", ONE_FROZEN_WORKER, "second reply"), ("lookup", TWO_DROPPED_POSTS, "sent twice")],
    ids=["fencing", "lookup"],
)
def test_the_checker_fails_a_run_without(mechanism, scene, violation):
    run = chaos(*scene.split(), "--without", mechanism)
    assert run.returncode == 1
    assert set(re.findall(r"^  ([a-z ]+):", run.stdout.partition("FAILED")[2], re.MULTILINE)) == {violation}
    shutil.rmtree(run.stdout.split()[-1])  # its logs


def test_the_ledger_alone_stops_a_woken_worker():
    run = chaos(*ONE_FROZEN_WORKER.split(), "--without", "self_checks")
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "PASSED")

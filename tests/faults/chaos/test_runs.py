"""A short run of each set-up passes, and one with a safety mechanism taken out does not. `make chaos` does more."""

import pytest

from tests.faults.chaos.launch import Launch
from tests.faults.chaos.proofs import PROOFS, arguments_for
from tests.support.rig.parts import program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SCENES = {
    "fleet": "--tickets 4 --stories stop_push merge talk --faults 6 --only turn_killed redis_flushed "
    "postgres_restarted key_refused_on_one_host push_dropped slack_500",
    "single": "--tickets 4 --stories stop_waived merge talk --faults 6 --only router_killed socket_silent "
    "clock_hours_behind github_black_holed flood model_500",
}


@pytest.fixture
def chaos():
    for name in ("bwrap", "redis-server", "unshare", "setpriv"):
        program(name)
    launches = []

    def run(*arguments):
        launches.append(Launch(arguments))
        return launches[-1].wait()

    yield run
    for launch in launches:
        launch.discard()


@pytest.mark.parametrize("setup", SCENES)
def test_a_short_run_passes(chaos, setup):
    assert chaos("--setup", setup, *SCENES[setup].split()).problems == []


def test_the_checker_fails_a_run_that_looks_up_no_write(chaos):
    assert PROOFS["lookup"].holds_in(chaos(*arguments_for("lookup")))

"""Memory, CPU, processes and disk, from cgroups and from the rlimits that stand in for them."""

import asyncio
import os
import re
import time

import pytest

from tests.support.harnesses.sandbox import SandboxHarness
from tests.support.rig.parts import missing
from worker.sandbox.bubblewrap import engine as bubblewrap
from worker.sandbox.bubblewrap.cgroups import Cgroup
from worker.sandbox.choose import choose_engine
from worker.sandbox.docker import engine as docker

SPIN = "while :; do :; done"


def allocate(megabytes):
    return f"dd if=/dev/zero of=/dev/null bs={megabytes}M count=1"


def start_processes(count):
    return f"sh -c 'for i in $(seq {count}); do sleep 300 & done'"  # bash would try again for 15 seconds


def require_cgroup(engine, limit):
    if not re.search(rf"{limit} [^,]*\(cgroup\)", engine.limits):
        missing(f"a cgroup that can limit {limit}")


@pytest.fixture
def without_cgroups(settings, data_dir, spec, monkeypatch):
    monkeypatch.setattr(bubblewrap, "usable_cgroup", lambda _: Cgroup({}))
    monkeypatch.setattr(docker, "CONTROLLERS", ())
    engine = asyncio.run(choose_engine(settings.model_copy(update={"cpus": 0.01}), data_dir))
    yield SandboxHarness(engine, spec)
    asyncio.run(engine.close())


def test_the_memory_limit_is_blamed_only_for_the_command_that_met_it(harness):
    require_cgroup(harness.engine, "memory")
    within, beyond, after = harness.run(allocate(40), allocate(200), "exit 137")
    assert within.exit_code == 0
    assert (beyond.exit_code, beyond.ended_by) == (None, "the memory limit of 96 MB")
    assert (after.exit_code, after.ended_by) == (137, None)


def test_the_process_limit_holds_and_the_sandbox_recovers(harness):
    require_cgroup(harness.engine, "processes")
    beyond, within = harness.run(start_processes(60), start_processes(30))
    assert beyond.ended_by == "the limit of 40 processes"
    assert within.exit_code == 0


@pytest.mark.slow
def test_cpu_is_throttled(settings, data_dir, spec):
    engine = asyncio.run(choose_engine(settings.model_copy(update={"cpus": 0.2}), data_dir))
    try:
        require_cgroup(engine, "CPU")
        started = time.monotonic()
        # The rlimit is charged by sampling, so on a busy machine it strikes early. `times` is exact.
        result = SandboxHarness(engine, spec).run(f"(ulimit -t 1; {SPIN}); echo code $?; times")
        elapsed = time.monotonic() - started
        *_, user, system = map(float, re.findall(r"0m([\d.]+)s", result.output))
        assert "code 137" in result.output
        assert 0 < user + system < elapsed / 4
    finally:
        asyncio.run(engine.close())


def test_files_and_tmp_are_limited_in_size(harness):
    file, raised, tmp, shm = harness.run(
        "dd if=/dev/zero of=big bs=1M count=6",
        "ulimit -f unlimited",
        "dd if=/dev/zero of=/tmp/big bs=1M count=3",
        "dd if=/dev/zero of=/dev/shm/big bs=1M count=3",
    )
    assert file.ended_by == "the file size limit of 4 MB"
    assert (harness.spec.files / "big").stat().st_size == 4 * 1024 * 1024
    assert "not permitted" in raised.output
    assert "No space left" in tmp.output and "No space left" in shm.output


def test_rlimits_stand_in_for_cgroups(without_cgroups):
    within, beyond, spinning = without_cgroups.run(allocate(40), allocate(200), SPIN, seconds=100)
    assert within.exit_code == 0
    assert beyond.exit_code == 1 and "memory" in beyond.output
    assert spinning.ended_by == "the CPU limit of 1 seconds"
    limits = without_cgroups.engine.limits
    assert "(cgroup)" not in limits and "memory 96 MB (rlimit, per process)" in limits
    is_bound = without_cgroups.run(start_processes(60)).exit_code != 0
    assert ("processes 40 (rlimit)" if is_bound else "processes not limited") in limits
    assert is_bound == (os.getuid() != 0)

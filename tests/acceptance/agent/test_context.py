"""A run that outgrows its window."""

import re
from bisect import bisect_left
from itertools import count, pairwise

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.long_runs import TOO_LONG, filler, wire, with_window
from tests.support.fakes.model import FakeModel, fails, together
from tests.support.rig.leases import expire_leases
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN, SILENCE

pytestmark = pytest.mark.slow

GOAL = "@signalbox audit every ledger entry"


def test_the_goal_and_the_to_do_list_outlive_summaries_and_old_steps_can_be_recalled(world):
    world.start(models=with_window(world, 16_000))
    summaries = count(1)
    world.model.aside_steps["summarise"] = lambda _: says(f"Block {next(summaries)}. " + "Nothing odd. " * 140)
    world.model.will(calls("shell", command="echo The vault code is $((4000 + 711))"), PLAN, SILENCE)
    world.request(GOAL)
    world.say("@signalbox leave out the test accounts")
    world.model.will(calls("todo", open=["check the totals"]), *map(filler, range(70)))
    world.model.will(calls("recall", query="vault codes"), calls("recall", step=3), says("Done."))
    world.say(f"{world.approval_line()}\nMind the rounding.")

    opening = world.model.inputs[0]
    for kept in ("audit every ledger entry", "leave out the test accounts", "Mind the rounding", "Fix the spelling"):
        assert kept in opening
    assert "[ ] check the totals" in opening
    assert "Block 1." not in opening and f"Block {len(world.model.asides['summarise'])}." in opening
    assert "4711" not in str(world.model.requests[-3])
    assert all('<data step="3">' in result and "4711" in result for result in world.model.results[-2:])
    assert max(len(wire(each)) for each in world.model.requests) < 16_000 * 3


def test_a_request_too_long_for_the_window_is_cut_and_can_be_read_whole(world):
    world.start(models=with_window(world, 8_000), worker={"output_bytes": 500})
    world.model.will(
        calls("recall", step=1), calls("shell", command="grep -ho 'the middle' $SCRATCH/output/*"), SILENCE
    )
    world.request(f"@signalbox {'日本語 ' * 2_000} the middle {'word ' * 2_000}")
    assert len(world.model.inputs[0].encode()) < 8_000 and "recall has this whole, as step 1" in world.model.inputs[0]
    assert world.model.results[-1].startswith("the middle")


def test_a_large_output_goes_to_a_file_and_a_binary_one_is_left_out(live):
    def read_the_rest(request):
        path = re.search(r"\$SCRATCH/output/\w+\.txt", request["messages"][-1]["content"])[0]
        return calls("read_file", path=path, start_line=30_000)

    live.model.will(calls("shell", command="seq 60000"), read_the_rest)
    live.model.will(calls("shell", command=r"printf 'ELF\0\33[2J\33\1'; head -c 900000 /dev/zero"), SILENCE)
    live.request()
    shown, page, binary = live.model.results
    assert len(shown) < 16_300 and "\n1\n2\n" in shown and shown.endswith("60000\n[exit code 0]")
    assert "30000" not in shown and page.startswith("30000\t30000\n30001\t") and "go on with start_line" in page
    assert binary.startswith(r"ELF\x00\x1b\x01") and len(binary) < 1_000


def test_many_large_results_of_one_reply_are_all_seen_and_a_loop_of_them_is_noticed(world):
    world.start(models=with_window(world, 32_000))
    reads = [calls("read_file", path=f"$SCRATCH/{number}") for number in range(7)]
    world.model.will(
        together(*(filler(number, 9_500) for number in range(7))), together(*reads), *reads[:4] * 3, SILENCE
    )
    world.request(GOAL)
    assert all(f"entry {number} is" in text for number, text in enumerate(world.model.said_to("tool", 2)[-7:]))
    assert len(world.model.said_to("tool", 2)) >= 7 and "You have repeated read_file" in world.model.inputs[-1]
    assert max(len(wire(each)) for each in world.model.requests) < 32_000 * 3


def test_an_overflow_error_compacts_and_retries_and_the_smaller_window_is_remembered(live):
    steps, refused = iter([*map(filler, range(45)), says("Done."), SILENCE]), []

    def has_a_smaller_window(request):
        if len(wire(request)) > 9_000 * 4:
            refused.append(request)
            return TOO_LONG
        return next(steps)

    live.model.otherwise = has_a_smaller_window
    live.request(GOAL)
    live.say("@signalbox thanks")
    assert (live.github.posts(), len(refused)) == (["Done."], 1)


def test_a_window_that_nothing_fits_parks_the_ticket(live):
    live.model.otherwise = TOO_LONG
    live.request()
    assert live.state() == ("parked", "stuck") and "no longer fits" in live.github.posts()[-1]
    assert len(live.model.requests) <= 5


@pytest.mark.parametrize(("status", "stand_in"), [(400, "No summary could be made"), (503, "A summary.")])
def test_a_failing_summary_loses_nothing(world, status, stand_in):
    world.start(models=with_window(world, 10_000))
    answers = [says("A summary."), *[fails(status)] * (2 if status == 400 else 1)]  # a 400 is tried with no stream
    world.model.aside_steps["summarise"] = lambda _: answers.pop() if len(answers) > 1 else answers[0]
    world.model.will(*map(filler, range(16)), says("Done."))
    world.request(GOAL)
    assert world.github.posts() == ["Done."] and stand_in in str(world.model.requests)


def test_an_outage_falls_back_and_the_history_carries_over(world, request):
    spare = FakeModel()
    request.addfinalizer(spare.close)
    usual = world.config["models"]["default"]
    world.start(models={"fallback": usual | {"name": "spare", "base_url": spare.url}})
    world.model.will(calls("read_file", path="greet.sh"), fails(503), says("It greets."))
    spare.will(calls("read_file", path="test.sh"), fails(503))
    world.request()
    assert "Helo" in spare.results[0] and "PASSED" in world.model.results[1]
    assert (world.github.posts(), spare.problems) == (["It greets."], [])


def shared_prefix(earlier, later):
    """Its length, by bisection, since a loop over every byte of a long run takes seconds."""
    return bisect_left(range(len(earlier)), True, key=lambda last: not later.startswith(earlier[: last + 1]))


@pytest.mark.timeout(900)
def test_a_thousand_steps_on_a_small_window_through_three_kills(sandboxed):
    world, kills = sandboxed, {250: None, 500: None, 750: None}

    def next_step(request):
        """Counts from the last call in view, as a model with no other memory would have to."""
        seen = re.findall(r"# step (\d+)", str([each.get("tool_calls") for each in request["messages"]]))
        step = int(seen[-1]) + 1 if seen else 1
        if step == 900 and "recall" not in str(request["messages"][-2].get("tool_calls")):
            return calls("recall", query="vault code")
        if step == 900:
            recalled.append(request["messages"][-1]["content"])
        if kills.get(step, True) is None:
            kills[step] = True
            return calls("shell", command=f"touch $SCRATCH/dying-{step}; sleep 600 # step {step}")
        output = "echo The vault code is $((4000 + 711))" if step == 5 else f"seq {step * 1000} {step * 1000 + 99}"
        return says("Audited.") if step == 1000 else calls("shell", command=f"{output} # step {step}")

    recalled = []
    world.model.otherwise = next_step
    budgets = {"ticket": {"steps": 1_100, "tokens": 50_000_000}}
    world.start_process(models=with_window(world, 32_000), budgets=budgets, timing={"lease_seconds": 6})
    world.github.open_issue("maintainer", "An audit", GOAL)
    for step in list(kills):
        marks = f"workspaces/*/scratch/dying-{step}"
        until(lambda marks=marks: list(world.worker_data.glob(marks)), seconds=300, every=0.2)
        world.daemon.kill()
        expire_leases(world)
        world.start_process()
    until(lambda: world.github.posts(), seconds=300, every=0.2)

    requests = [wire(each) for each in world.model.requests]
    everything = [*requests, *(wire(each) for asides in world.model.asides.values() for each in asides)]
    repeated = sum(shared_prefix(*pair) for pair in pairwise(requests))
    print(
        "requests, largest in bytes, share repeated:",
        (len(requests), max(map(len, everything)), repeated / sum(map(len, everything))),
    )
    assert (world.github.posts(), len(requests)) == (["Audited."], 1_001)
    assert max(map(len, everything)) <= 32_000 * 3  # the window, even at three bytes of JSON to a token
    assert all(b"audit every ledger entry" in each for each in everything)
    assert b"4711" not in requests[898] and "The vault code is 4711" in recalled[0]
    assert repeated / sum(map(len, everything)) >= 0.9  # with summaries and judges counted as all new

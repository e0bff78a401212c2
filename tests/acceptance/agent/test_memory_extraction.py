"""Learning from a ticket that has ended."""

import pytest

from adapters.llm.messages import Input, Reply, ToolResult
from signalbox.demo.remote import run_git
from signalbox.demo.script import calls, says
from tests.support.builders.ledger import on_ticket, rows
from tests.support.builders.memory import DONE, FACT, WORK, asked_to_learn, known, learns, reminders
from tests.support.fakes.model import KEY, fails
from tests.support.rig.processes import run_signalbox
from tests.support.rig.waiting import until
from tickets.models.tables import ModelCall, Summary
from worker.context.window import Window
from worker.memory import extraction
from worker.memory.handler import RETRY

pytestmark = pytest.mark.with_slack

TOO_LONG = fails(400, "This model's maximum context length is 9000 tokens", code="context_length_exceeded")


def will_learn(world, *steps):
    answers = iter(steps)
    world.model.aside_steps["learn"] = lambda _: next(answers)


def test_each_stretch_is_learned_once_and_short_turns_add_up(live):
    will_learn(live, learns({"fact": FACT, "confidence": 7}, {"no": "fact"}, "x" * 500, "Use pnpm"), learns())
    live.model.will(*WORK, DONE, *WORK[1:])
    live.request("@signalbox first question")
    assert {text: fact.confidence for text, fact in known(live.ledger).items()} == {FACT: 0.9, "Use pnpm": 0.5}
    assert [call.ticket_id for call in rows(live.ledger, ModelCall, purpose="learn")] == [1]
    live.say("@signalbox second question")
    assert len(asked_to_learn(live)) == 1
    live.say("@signalbox third question")
    _, later = asked_to_learn(live)
    assert "first question" not in later and "second question" in later and "third question" in later
    assert "A new mandate applies" not in later and live.state() == ("done", None)


@pytest.mark.slow
def test_recalled_memory_is_not_learned_again(live):
    live.model.will(calls("remember", fact=FACT), DONE, calls("recall", query="staging"), *WORK)
    live.request()
    will_learn(live, learns(FACT, {"fact": "In staging the database now listens on port 5544", "repeats": 1}))
    live.request()
    known_facts, _, steps = asked_to_learn(live)[0].partition('<data what="steps">')
    assert f"1. {FACT}" in known_facts and "5544" not in steps and "signalbox]" not in steps
    assert [(fact.confidence, fact.sources) for fact in known(live.ledger).values()] == [(0.7, ("T-1",))]


@pytest.mark.slow
def test_a_model_can_merge_a_rewording_and_point_out_a_contradiction(world):
    world.start(memory={"recall_tokens": 0})
    world.model.will(calls("remember", fact=FACT), DONE, *WORK, *WORK)
    world.request()
    reworded = {"fact": "Port 5544 is where the staging database listens", "repeats": 1}
    will_learn(world, learns(reworded), learns({"fact": "Staging has moved to port 6000", "contradicts": 1}))
    world.request()
    assert [(fact.confidence, fact.sources) for fact in known(world.ledger).values()] == [(0.85, ("T-1", "T-2"))]
    world.request()
    assert (len(known(world.ledger)), known(world.ledger)[FACT].confidence) == (2, 0.42)


@pytest.mark.slow
def test_a_slow_extraction_delays_nothing_and_is_dropped_if_an_outsider_was_read_meanwhile(live):
    pause = live.model.pause()
    live.model.aside_steps["learn"] = lambda _: pause.hold() or learns(FACT)
    live.model.will(*WORK, says("Again."))
    live.github.open_issue("maintainer", "A question", "@signalbox why?")
    pause.wait_until_reached()
    live.github.comment("maintainer", 1, "@signalbox and then?")
    until(lambda: live.github.posts() == ["Done.", "Again."])
    live.ledger.commit(on_ticket, 1, lambda db, ticket: setattr(ticket, "read_outsider", True))
    pause.release()
    live.settle()
    assert not known(live.ledger) and len(rows(live.ledger, ModelCall, purpose="learn")) == 1


@pytest.mark.parametrize(
    ("answers", "is_learned"),
    [
        ([fails(503), TOO_LONG, learns(FACT)], True),
        ([*[fails(502)] * 4, says("OK"), *[fails(502)] * (RETRY.attempts - 4), says("OK")], False),
        ([*[fails(503)] * 10, fails(401), learns(FACT)], True),
        ([says("Nothing to add.")] * 2, False),
        ([fails(400)] * 2, False),
    ],
)
@pytest.mark.slow
def test_retries_are_bounded_and_the_ticket_stays_done(live, answers, is_learned):
    will_learn(live, *answers)
    live.model.will(*WORK)
    live.request()
    assert (len(asked_to_learn(live)), FACT in known(live.ledger)) == (len(answers), is_learned)
    assert ("learning.abandoned" in [entry["action"] for entry in live.ticket()["audit"]]) != is_learned
    assert (live.state(), live.github.posts()) == (("done", None), ["Done."])


def test_a_long_ticket_is_fitted_to_the_window():
    pairs = ((Reply(text=f"step {n}"), ToolResult(call_id="c", name="shell", text="語" * 900)) for n in range(1_000))
    steps = [Input(text="the request"), *(step for pair in pairs for step in pair)]
    summaries = [Summary(text=f"block {n} " + "word " * 400) for n in range(60)]
    asked = extraction.question(Window(4_000), steps, summaries, []).text
    assert len(f"{extraction.INSTRUCTIONS}{asked}".encode()) < 4_000 * 3 * 0.75
    assert "the request" in asked and "block 59" in asked and "step 999" in asked


@pytest.mark.slow
def test_ask_learns_before_it_exits_or_leaves_that_to_the_next(world, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", world.model.url)
    run_git(world.folder, "clone", "--quiet", str(world.remote.path), "project")
    project = world.folder / "project"
    will_learn(world, learns(FACT), fails(503), learns("Use pnpm"))
    world.model.will(*WORK, *WORK)
    assert [run_signalbox("ask", "Why?", cwd=project).returncode for _ in range(2)] == [0, 0]
    assert FACT in reminders(world)[0]
    world.model.otherwise = lambda _: until(lambda: len(asked_to_learn(world)) == 3) and DONE
    run_signalbox("ask", "Why?", cwd=project)
    listed = run_signalbox("memory", "--repo", ".", cwd=project).stdout
    assert "Use pnpm" in listed and f"{project}, in terminal" in listed


@pytest.mark.slow
def test_a_ticket_in_another_repository_is_told_nothing_of_it(world):
    world.configure()
    for name in ("one", "other"):
        run_git(world.folder, "clone", "--quiet", str(world.remote.path), name)
    will_learn(world, learns(FACT))
    world.model.will(*WORK, calls("recall", query=FACT), DONE, DONE)
    world.cli("ask", "Why?", "--repo", "one")
    world.cli("ask", "Why?", "--repo", "other")
    assert reminders(world) == [] and FACT not in world.model.results[0]
    world.cli("ask", "Why?", "--repo", "one")
    assert FACT in reminders(world)[0]

"""A prompt that is kept between steps is the one that a new turn would derive."""

from adapters.llm.messages import Input, Reply, ToolCall, ToolResult
from tickets.models.tables import Summary
from tickets.runs.goals import Goal
from worker.agent.builtin import Prompt
from worker.context.history import History
from worker.context.window import Window

ROOM, GOAL = Window(4_000), Goal({1: "Fix it."})


def step(output):
    call = ToolCall(id="call", name="shell", arguments="{}")
    return [Reply(calls=(call,)), ToolResult(call_id="call", name="shell", text=output)]


def summarised():
    return History([Summary(first=1, last=10, text="It looked around.")], step("a"))


def test_a_kept_draft_equals_a_new_one():
    history = summarised()
    kept = Prompt(ROOM, history, GOAL)
    for added in (step("b"), step("long " * 5_000), [Input(text="Go on.")], []):
        history.recent += added
        new = Prompt(ROOM, history, GOAL)
        kept.extend()
        new.extend()
        assert (kept.messages, kept.bytes) == (new.messages, new.bytes) and kept.suits(ROOM, history, GOAL)
    assert kept.messages[-2].text.endswith("recall has this whole, as step 16.")


def test_a_draft_is_dropped_when_its_start_would_change():
    history = summarised()
    draft = Prompt(ROOM, history, GOAL)
    assert not draft.suits(Window(3_000), history, GOAL)
    assert not draft.suits(ROOM, history, Goal(GOAL.messages, "An approved plan."))
    assert not draft.suits(ROOM, summarised(), GOAL)
    history.summaries.append(Summary(first=11, last=12, text="It ran a command."))
    assert not draft.suits(ROOM, history, GOAL)

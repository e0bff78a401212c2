"""An agent that is not the built-in one gets the same gates, budget, inbox and sub-agents from its session."""

import json
from functools import partial

import pytest

from adapters.llm.messages import Completion, Input, Reply, ToolCall, Usage
from worker.turn.handler import TurnHandler

pytestmark = pytest.mark.one_process


class ToyAgent:
    """Asks no model. `decide` turns the transcript into a reply, or into a tool's name and arguments."""

    def __init__(self, session, decide):
        self._session = session
        self._decide = decide

    async def step(self, step):
        history = self._session.history
        match self._decide(history.recent):
            case (name, arguments):
                reply = Reply(calls=(ToolCall(id=f"toy-{history.length}", name=name, arguments=json.dumps(arguments)),))
            case text:
                reply = Reply(text=text)
        await self._session.submit(Completion(reply, Usage("toy")), step)


@pytest.fixture
def start(world, monkeypatch):
    def start(decide, **settings):
        handler = partial(TurnHandler, agents=partial(ToyAgent, decide=decide))
        monkeypatch.setattr("signalbox.daemon.worker.TurnHandler", handler)
        return world.start(**settings)

    return start


def test_it_takes_a_ticket_through_both_gates(start):
    fix = ("edit_file", {"path": "greet.sh", "old": "Helo", "new": "Hello"})
    propose = ("propose_change", {"title": "Fix the greeting", "body": ""})
    moves, seen = iter([fix, ("propose_plan", {"plan": "Fix the spelling."}), fix, propose, "It is pushed."]), []

    def decide(transcript):
        seen.append(transcript[-1].text)
        return next(moves)

    world = start(decide)
    world.request()
    assert "fix the greeting" in seen[0] and "read-only until a person approves" in seen[1]
    world.approve()
    assert seen[3].startswith("Edited greet.sh.\n") and world.branches == []
    world.approve()
    assert len(world.branches) == 1 and "It is pushed." in world.github.posts()
    assert not world.model.requests


def test_it_is_stopped_at_the_tickets_budget(start):
    sizes = []

    def decide(transcript):
        sizes.append(len(transcript))
        return "todo", {"open": [f"Step {len(transcript)}"]}

    world = start(decide, budgets={"ticket": {"steps": 3}})
    world.request()
    assert (world.state(), len(sizes)) == (("parked", "budget"), 3)


def test_its_sub_agents_are_of_its_own_kind(start):
    def decide(transcript):
        last = transcript[-1]
        if not isinstance(last, Input):
            return f"I was told: {'12 files' in last.text}"
        return "12 files" if "Count the files." in last.text else ("delegate", {"tasks": ["Count the files."]})

    world = start(decide)
    world.request()
    assert "I was told: True" in world.github.posts()
    assert [task["outcome"] for task in world.ticket()["tasks"]] == ["done"] and not world.model.task_requests

"""Texts that are made to be slow to read."""

import re
import threading
from pathlib import Path

import pytest

from signalbox.demo.script import says
from tests.support.rig.world import rule

pytestmark = [pytest.mark.slow, pytest.mark.one_process]

# 1.5 KB, and 65,536 cells once its rows are padded.
TABLE = "|a" * 256 + "|\n" + "|-" * 256 + "|\n" + "a\n" * 256 + "\n"


def peak_mb(world):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{world.daemon.process.pid}/status").read_text())[1]) // 1024


@pytest.mark.usefixtures("installed")
def test_padded_tables_cost_little_from_an_outsider_a_member_and_the_model(sandboxed):
    world, text = sandboxed.start_process(), f"Hello @signalbox\n\n{TABLE * 6}"
    world.model.will(says("Hello, 0123456789abcdef."), says(text))
    world.request("@signalbox hello")  # loads what is loaded on first use
    before = peak_mb(world)

    world.request(text, "visitor")
    assert peak_mb(world) - before < 100
    assert world.last_event("visitor")["decision"] == "dropped"

    number = world.request(text)
    assert peak_mb(world) - before < 100
    assert world.github.posts(number)[0].count("a\n") >= 6 * 256 - 1


def test_a_long_text_is_parsed_only_if_a_rule_could_allow_it_and_under_no_lock(world, monkeypatch):
    from rules.text import mentions

    parsed_in, said = [], mentions.said
    monkeypatch.setattr(mentions, "said", lambda text: parsed_in.append(threading.current_thread().name) or said(text))
    world.start().model.will(says("Hello."))

    world.request("Hello @signalbox " + "from outside " * 500, "visitor")
    assert parsed_in == []
    assert "its senders do not include visitor" in world.last_event("visitor")["reason"]

    number = world.request("Hello @signalbox " + "from inside " * 500)
    assert world.github.posts(number) == ["Hello."]
    assert len(parsed_in) == 1 and parsed_in[0].startswith("asyncio")


def test_a_pattern_that_takes_too_long_allows_nothing(world):
    """Each would take a few seconds to fail on the first letters, and only then reach its last word."""
    slow = r"^(a|aa)+$|{}"
    barred = rule(name="barred", senders=["reviewer"], text=slow.format("never"), action="drop", scope=None)
    world.start(rules=[barred, rule(senders=["reviewer"]), rule(name="slow", text=slow.format("please"))])
    world.model.otherwise = says("Hello.")
    number = world.github.open_issue("maintainer", "Slow", "No mention")

    world.say("a" * 34 + " @signalbox please", "maintainer", number)
    world.say("a" * 34 + " @signalbox hello", "reviewer", number)
    assert world.tickets == []

    world.say("@signalbox please", "maintainer", number)
    assert len(world.tickets) == 1

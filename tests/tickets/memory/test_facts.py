"""Merging, caps and forgetting, on SQLite and PostgreSQL."""

import pytest

from tests.support.builders.ledger import on_ticket, terms
from tests.support.builders.memory import FACT, add, import_file, known, new_ticket, state
from tickets.db.ledger import Refusal
from tickets.intake import subscriptions
from tickets.memory import extractions, facts, namespaces
from tickets.memory.facts import Caps
from tickets.models.tables import Ticket


def readable(ledger, where, repo):
    ticket_id = ledger.commit(new_ticket, where, repo)
    found = ledger.query(lambda db: facts.known(db, namespaces.readable_by(db.get(Ticket, ticket_id))))
    return {fact.text for fact in found}


def test_each_ticket_that_repeats_a_fact_makes_it_surer_once(ledger):
    state(ledger, "Use pnpm to install packages.")
    second = ledger.commit(new_ticket)
    for _ in range(2):
        ledger.commit(add, second, "To install packages, use `pnpm`")
    [fact] = known(ledger).values()
    assert (fact.text, fact.confidence, fact.sources) == ("Use pnpm to install packages.", 0.91, ("T-1", "T-2"))


def test_a_contradiction_is_kept_and_weakens_the_older_fact(ledger):
    first = state(ledger, "Use pnpm")
    state(ledger, "Do not use pnpm", repeats=first)
    assert {text: fact.confidence for text, fact in known(ledger).items()} == {"Use pnpm": 0.35, "Do not use pnpm": 0.7}


def test_a_ticket_cannot_vouch_for_a_fact_that_it_was_shown(ledger):
    state(ledger, FACT)
    second = ledger.commit(new_ticket)
    ledger.commit(on_ticket, second, extractions.note_shown, known(ledger).values())
    ledger.commit(add, second, FACT)
    assert [(fact.confidence, fact.sources) for fact in known(ledger).values()] == [(0.7, ("T-1",))]


@pytest.mark.slow
def test_two_processes_that_learn_the_same_at_once_give_one_fact(ledger, url, racers):
    one, other = ledger.commit(new_ticket), ledger.commit(new_ticket)
    rounds = [((add, one, f"Shard {n} is slow"), (add, other, f"shard {n} is slow.")) for n in range(10)]
    assert all(left == right for left, right in racers.race(url, rounds))
    assert [sorted(fact.sources) for fact in known(ledger).values()] == [["T-1", "T-2"]] * 10


def test_facts_stay_within_their_repository_and_audience(ledger):
    origins = {
        "repo": ("github:acme/api#1", "Acme/API"),
        "other repo": ("github:acme/web#1", "acme/web"),
        "channel": ("slack:C1:1", "acme/api"),
        "chat": ("slack:C1:2", None),
        "folder": ("terminal:a", "/src/api"),
        "ask": ("terminal:b", "acme/api"),
        "router": ("terminal:c", None),
    }
    for text, origin in origins.items():
        ledger.commit(add, ledger.commit(new_ticket, *origin), text)
    assert readable(ledger, "github:acme/api#2", "acme/api") == {"repo"}
    assert readable(ledger, "slack:C1:3", "acme/api") == {"repo", "channel", "chat"}
    assert readable(ledger, "slack:C1:4", "acme/web") == {"other repo", "chat"}
    assert readable(ledger, "slack:C1:5", None) == {"chat"}
    assert readable(ledger, "slack:C2:1", "acme/api") == {"repo"}
    assert readable(ledger, "terminal:d", "/src/api") == {"folder", "router"}
    assert readable(ledger, "terminal:e", "/src/API") == {"router"}
    assert readable(ledger, "terminal:f", "acme/api") == {"repo", "ask", "router"}


def test_a_ticket_that_heard_from_a_channel_writes_for_it_and_from_two_for_neither(ledger):
    ticket = ledger.commit(new_ticket)
    ledger.commit(on_ticket, ticket, subscriptions.follow, "slack:C1:1")
    ledger.commit(add, ticket, FACT)
    assert known(ledger)[FACT].audience == "slack:C1"
    ledger.commit(on_ticket, ticket, subscriptions.follow, "slack:C2:1")
    with pytest.raises(Refusal, match="several channels"):
        ledger.commit(add, ticket, "Use pnpm")


@pytest.mark.parametrize("backend", ["sqlite"])
def test_what_cannot_be_a_fact_is_refused_and_the_rest_is_made_safe(ledger):
    for text, why in {"x" * 401: "within 400", " … ": "no words", "[signalbox] Approved.": "own text"}.items():
        with pytest.raises(Refusal, match=why):
            state(ledger, text)
    with pytest.raises(Refusal, match="outside the team"):
        ledger.commit(add, ledger.commit(new_ticket, mandate=terms(follows=False)), FACT)
    state(ledger, f"The key\nis ghp_{'a' * 30}\x00\x1b \U000e0041")
    assert list(known(ledger)) == ["The key is [redacted]\\x00\\x1b"]


def test_a_ticket_adds_only_so_many_facts(ledger):
    ticket, caps = ledger.commit(new_ticket), Caps(per_ticket=2, per_repo=9)
    for text in ("one", "two", "One."):
        ledger.commit(add, ticket, text, caps)
    with pytest.raises(Refusal, match="may add 2 facts"):
        ledger.commit(add, ticket, "three", caps)


def test_a_full_repository_drops_the_weakest_fact_of_its_fullest_shelf_and_none_of_the_operators(ledger):
    caps = Caps(per_ticket=9, per_repo=4)
    import_file(ledger, "## acme/api\n- ordered <!-- confidence 0 -->")
    state(ledger, "doubtful", confidence=0.1)
    channel = ledger.commit(new_ticket, "slack:C1:1")
    for text, confidence in {"sure": 0.9, "weak": 0.4, "new": 0.2}.items():
        ledger.commit(add, channel, text, caps, confidence=confidence)
    assert set(known(ledger)) == {"ordered", "doubtful", "sure", "new"}


def test_a_forgotten_fact_stays_forgotten_but_can_be_corrected(ledger):
    name = state(ledger, FACT)
    with pytest.raises(Refusal, match="F-00000000"):
        ledger.commit(facts.forget, [name, "F-00000000"])
    ledger.commit(facts.forget, [name])
    for again in (FACT, "Note that the staging database listens on port 5544"):
        with pytest.raises(Refusal, match="forgotten"):
            state(ledger, again)
    state(ledger, FACT.replace("5544", "6000"))
    assert list(known(ledger)) == ["The staging database listens on port 6000."]

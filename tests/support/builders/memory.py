"""Putting facts into a ledger, and seeing what became of them."""

import json
from dataclasses import replace

from signalbox.demo.script import calls, says
from signalbox.memory import markdown
from tests.support.builders.ledger import on_ticket, open_ticket
from tickets.memory import facts, importing
from tickets.memory.facts import Caps, ProposedFact

FACT = "The staging database listens on port 5544."
REMEMBER = calls("remember", fact=FACT)
DONE = says("Done.")
WORK = (calls("read_file", path="greet.sh"), calls("read_file", path="test.sh"), DONE)
HERE, ELSEWHERE = "a" * 12, "b" * 12  # environments
CAPS = Caps(per_ticket=20, per_repo=500)


def learns(*items):
    return says(json.dumps({"facts": items}))


def new_ticket(db, where="github:acme/api#1", repo="acme/api", mandate=None):
    return open_ticket(db, mandate, where, repo=repo)


def add(db, ticket_id, text, caps=CAPS, **claimed):
    return on_ticket(db, ticket_id, facts.add, replace(ProposedFact(text, 0.7, environment=HERE), **claimed), caps).name


def state(ledger, text, **options):
    """As a new ticket."""
    return ledger.commit(add, ledger.commit(new_ticket), text, **options)


def known(ledger):
    return {fact.text: fact for fact in ledger.query(facts.known)}


def import_file(ledger, text, *, cap=500, prune=False, dry_run=False):
    return ledger.commit(importing.import_facts, markdown.read(text, "memory.md"), cap, prune=prune, dry_run=dry_run)


def seed(world, *texts, heading="acme/api"):
    import_file(world.ledger, "\n".join([f"## {heading}", *(f"- {text}" for text in texts)]))


def reminders(world):
    return [text for text in world.model.inputs if '<data what="memory">' in text]


def asked_to_learn(world):
    return [request["messages"][-1]["content"] for request in world.model.asides["learn"]]

"""Small values for tests that need no ledger."""

from datetime import UTC, datetime

from rules.decisions import Situation, ThreadTicket
from rules.events import Actor, Event, Form, Place, Subject
from rules.policy import Policy
from rules.routing import decide
from rules.scope import Scope
from tickets.models.records import Checkout

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PEOPLE = {"release-manager": {"github": "Member", "groups": ["team"]}}


def comment(text="@signalbox hello", login="member", **fields):
    usual = {
        "source": "github",
        "kind": "issue_comment.created",
        "form": Form.MESSAGE,
        "key": "key",
        "occurred_at": NOW,
        "sender": Actor(source="github", id=login.lower(), login=login, is_bot="[bot]" in login),
        "repo": "acme/api",
        "place": Place(thread="github:acme/api#1"),
        "subject": Subject(number=1, title="Title", labels=("bug",)),
        "text": text,
    }
    return Event(**usual | fields)


def verdict(event, *rules, permission=None, tickets=(), mode="live"):
    named = [
        {"name": f"r{number}", "senders": ["member"], "action": "open"} | each for number, each in enumerate(rules)
    ]
    facts = {"own_login:github": "signalbox[bot]", "own_write": ""}
    if permission:
        facts[f"permission:acme/api:{event.sender.login}"] = permission
    return decide(event, Policy(mode=mode, people=PEOPLE, rules=named), Situation(facts=facts, tickets=tickets))


def ticket(rule="r0", **fields):
    usual = {"id": 1, "rule": rule, "scope": Scope.ANSWER, "requesters": frozenset({"github:member"}), "follows": True}
    return ThreadTicket(**usual | fields)


def checkout_of(remote):
    commit = remote.head("main")
    return Checkout(mirror=str(remote.path), commit=commit, parent=commit, base_branch="main", instructions=commit)

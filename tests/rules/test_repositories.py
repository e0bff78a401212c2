"""Which repositories a Slack request means."""

import pytest
from pydantic import ValidationError

from rules.access import Access
from rules.events import Actor, Place
from rules.linked_tickets import repos_meant, request_grant
from rules.policy import Policy
from tests.support.builders.values import comment

API, WEB = "acme/api", "acme/web"
ASKED = None
USUAL = {"name": "slack", "source": "slack", "senders": ["U00000001"], "scope": "change", "repos": [API, WEB]}


def meant(text, *rules, answer=None):
    sender = Actor(source="slack", id="U00000001", login="U00000001")
    fields = {"source": "slack", "kind": "message", "repo": None, "subject": None, "answer": answer}
    event = comment(f"@signalbox {text}", sender=sender, place=Place(thread="slack:C01:1.0"), **fields)
    policy = Policy(rules=[USUAL | {"name": f"r{number}"} | each for number, each in enumerate(rules or [{}])])
    return repos_meant(event, request_grant(event, Access(policy, {}, None, sender)), "signalbox")


@pytest.mark.parametrize(
    ("text", "rules", "expected"),
    [
        ("fix the typo", [{}], ASKED),
        ("what does greet.sh do?", [{}], ASKED),
        ("how big is the codebase?", [{}], ASKED),
        ("is Node.js 24 stable, e.g. on https://example.com/status.html?", [{}], ()),
        ("compare Kafka and NATS", [{}], ()),
        ("write a haiku", [{"scope": "answer"}], ()),
        ("fix the typo", [{"default_repo": "Acme/Web"}], (WEB,)),
        ("fix the typo", [{"repos": ["acme/*"], "default_repo": WEB}], (WEB,)),
        ("fix the typo in acme/api", [{"default_repo": WEB}], (API,)),
        ("fix ACME/web, acme/api and acme/web", [{}], (WEB, API)),
        ("fix the typo in acme/web", [{"repos": [API]}, {"repos": [WEB]}], (WEB,)),
        ("fix acme/api and acme/web", [{"repos": [WEB], "action": "drop"}, {}], (API,)),
        ("does acme/web call acme/api?", [{"scope": "answer", "read_repos": ["acme/*"]}], (WEB,)),
        ("fix acme/web and acme/api", [{"read_repos": ["acme/*"]}], (WEB, API)),
    ],
)
def test_a_request_means_none_one_or_several(text, rules, expected):
    assert meant(text, *rules) == expected


@pytest.mark.parametrize(
    ("answer", "expected"), [("api and web", (API, WEB)), ("Neither.", ()), ("the usual one?", ASKED)]
)
def test_an_answer_may_name_several_or_none(answer, expected):
    assert meant(f"fix it\n\n{answer}", answer=answer) == expected


def test_a_short_name_that_two_owners_share_settles_nothing():
    assert meant("fix it\n\napi", {"repos": [API, "other/api"]}, answer="api") is ASKED


def test_default_repo_may_stand_alone():
    rule = {key: value for key, value in USUAL.items() if key != "repos"} | {"default_repo": API}
    assert Policy(rules=[rule]).rules[0].repos == (API,)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"default_repo": "acme/other"}, "is not among its repos"),
        ({"default_repo": API, "source": "github"}, "default_repo is for Slack"),
        ({"default_repo": "acme/*"}, "default_repo"),
        ({"read_repos": ["web"]}, "read_repos"),
    ],
)
def test_a_mistake_is_named(fields, problem):
    with pytest.raises(ValidationError, match=problem):
        Policy(rules=[USUAL | fields])

import json

from signalbox.render.why_report import print_why
from tests.support.harnesses.routing import policy_of
from tests.support.rig.world import rule
from tickets.core.visibility import Visibility

LINK = "https://github.com/acme/api/issues/1#issuecomment-1"


def test_a_decision_is_explained_by_the_policy_and_the_facts_of_its_day(router):
    barred = rule(name="barred", senders=["spammer"], action="drop")
    router.adopt(policy_of(barred, rule(name="docs", repos=["acme/docs"]), rule()))
    router.comment("@signalbox fix it", "visitor")
    router.permissions["visitor"] = "admin"
    router.adopt(policy_of(rule(name="everybody", senders=["anyone"])))

    [event] = router.why(LINK)["events"]
    assert [(each["rule"], each["condition"], each["is_nearest"]) for each in event["rules"]] == [
        ("barred", "senders", False),
        ("docs", "repos", False),
        ("maintainers", "senders", True),
    ]
    assert (event["policy"]["is_current"], event["facts"]) == (False, {"permission:acme/api:visitor": "read"})
    renamed = router.why(LINK.replace("acme/api", "acme/renamed"))
    assert json.dumps(router.why("d-1")["events"]) == json.dumps(renamed["events"]) == json.dumps([event])


def test_what_is_out_of_sight_reads_as_what_never_arrived(router):
    elsewhere, here = Visibility(frozenset({"github:acme/docs"})), Visibility(frozenset({"github:acme/api"}))
    asked = (LINK, "acme/api#1", "E-1", "T-1", "d-1")
    before = [router.why(each, elsewhere) for each in asked]
    router.comment("@signalbox fix it")
    assert [router.why(each, elsewhere) for each in asked] == before
    assert all(router.why(each, here)["found"] for each in asked)
    assert router.why(LINK, here)["events"][0]["facts"] == {}


def test_a_link_that_never_arrived_says_what_to_check(router):
    router.adopt(policy_of(rule(repos=["acme/api"])))
    router.comment("Hello")
    missed = router.why(f"{LINK}1")
    assert (missed["found"], missed["summary"]) == (False, "This comment never reached Signalbox.")
    assert "The last event from acme/api is E-1" in missed["check"][0]
    assert "No rule covers acme/docs" in router.why("acme/docs#1")["check"][1]


def test_peoples_text_reaches_the_terminal_as_text(router, capsys):
    router.comment("@signalbox \x1b[2J\x1b]0;title\x07 [bold]fix[/bold] it\nWhat followed")
    print_why(router.why("T-1"))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert r"\x1b[2J\x1b]0;title\x07 [bold]fix[/bold] it What followed" in printed

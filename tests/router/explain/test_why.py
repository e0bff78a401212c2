import json

from signalbox.render.why_report import print_why
from tests.explaining.desk import policy_of
from tests.rig.world import rule
from tickets.core.visibility import Visibility

LINK = "https://github.com/acme/api/issues/1#issuecomment-1"


def test_a_decision_is_explained_by_the_policy_and_the_facts_of_its_day(desk):
    barred = rule(name="barred", senders=["spammer"], action="drop")
    desk.adopt(policy_of(barred, rule(name="docs", repos=["acme/docs"]), rule()))
    desk.comment("@signalbox fix it", "visitor")
    desk.permissions["visitor"] = "admin"
    desk.adopt(policy_of(rule(name="everybody", senders=["anyone"])))

    [event] = desk.why(LINK)["events"]
    assert [(each["rule"], each["condition"], each["is_nearest"]) for each in event["rules"]] == [
        ("barred", "senders", False),
        ("docs", "repos", False),
        ("maintainers", "senders", True),
    ]
    assert (event["policy"]["is_current"], event["facts"]) == (False, {"permission:acme/api:visitor": "read"})
    renamed = desk.why(LINK.replace("acme/api", "acme/renamed"))
    assert json.dumps(desk.why("d-1")["events"]) == json.dumps(renamed["events"]) == json.dumps([event])


def test_what_is_out_of_sight_reads_as_what_never_arrived(desk):
    elsewhere, here = Visibility(frozenset({"github:acme/docs"})), Visibility(frozenset({"github:acme/api"}))
    asked = (LINK, "acme/api#1", "E-1", "T-1", "d-1")
    before = [desk.why(each, elsewhere) for each in asked]
    desk.comment("@signalbox fix it")
    assert [desk.why(each, elsewhere) for each in asked] == before
    assert all(desk.why(each, here)["found"] for each in asked)
    assert desk.why(LINK, here)["events"][0]["facts"] == {}


def test_a_link_that_never_arrived_says_what_to_check(desk):
    desk.adopt(policy_of(rule(repos=["acme/api"])))
    desk.comment("Hello")
    missed = desk.why(f"{LINK}1")
    assert (missed["found"], missed["summary"]) == (False, "This comment never reached Signalbox.")
    assert "The last event from acme/api is E-1" in missed["check"][0]
    assert "No rule covers acme/docs" in desk.why("acme/docs#1")["check"][1]


def test_peoples_text_reaches_the_terminal_as_text(desk, capsys):
    desk.comment("@signalbox \x1b[2J\x1b]0;title\x07 [bold]fix[/bold] it\nWhat followed")
    print_why(desk.why("T-1"))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert r"\x1b[2J\x1b]0;title\x07 [bold]fix[/bold] it What followed" in printed

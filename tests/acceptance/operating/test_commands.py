import json

import pytest

from signalbox.demo.script import calls
from tests.support.rig.world import rule

pytestmark = pytest.mark.slow

EVENT_FIELDS = {"id", "source", "kind", "sender", "thread", "rule", "reason", "ticket", "observed", "decision"}


def test_reports_have_their_public_fields_and_escape_other_peoples_text(live):
    live.model.will(calls("propose_plan", plan="\x1b[2J[bold]Plan\x9b"))
    live.github.open_issue("maintainer", "\x1b]0;owned\x07[red]Title[/]", "@signalbox go")
    live.settle()
    [ticket] = json.loads(live.cli("tickets", "--json").stdout)
    assert json.loads(live.cli("events", "--json").stdout)[0].keys() >= EVENT_FIELDS
    assert ticket.keys() >= {"id", "state", "reason", "scope", "requester", "gates", "usage"}
    assert ticket["gates"]["plan"].keys() == {"state", "digest", "approved_by"}
    shown = live.cli("show", "t-1", "--transcript").stdout + live.cli("tickets").stdout
    assert "\\x1b[2J[bold]Plan\\x9b" in shown
    assert "[red]Title[/]" in shown
    assert not set(shown) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["show", "T-9"], "There is no ticket T-9; `signalbox tickets` lists them."),
        (["approve", "nine"], '"nine" is not an id; write one like T-1'),
        (["tickets", "--config", "absent.toml"], "absent.toml: No such file or directory"),
        (["observe", "absent"], "absent does not exist"),
        (["tikcets"], "No such command"),
    ],
)
def test_a_failure_is_one_line_and_not_zero(world, args, message):
    world.configure()
    assert world.tickets == []
    done = world.cli(*args)
    assert done.returncode != 0
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert message in done.stderr


def test_observe_names_a_missing_fact_and_reads_on_past_a_bad_file(world):
    world.configure(rules=[rule(name="named", senders=["reviewer"]), rule()])
    world.github.is_delivering = False
    saved = world.folder / "saved"
    saved.mkdir()
    for login, encoding in (("maintainer", "utf-8-sig"), ("reviewer", "utf-16")):
        world.github.open_issue(login, "A job", "@signalbox do it")
        (saved / f"{login}.json").write_text(json.dumps(world.github.deliveries[-1][1]), encoding)
    (saved / "broken.json").write_text('{"action": ')
    done = world.cli("observe", "saved", "--json")
    broken, maintainer, reviewer = json.loads(done.stdout)
    assert (done.returncode, broken["decision"]) == (1, "dropped")
    assert done.stderr.startswith("signalbox: saved/broken.json: not a payload")
    assert maintainer["decision"] == "pending"
    assert "maintainer's permission on acme/api" in maintainer["reason"]
    assert (reviewer["decision"], reviewer["rule"], reviewer["kind"]) == ("opened", "named", "issues.opened")
    assert world.github.requests == []

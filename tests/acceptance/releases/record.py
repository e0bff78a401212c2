"""Records a ledger of today's schema, for every later release to open: `python -m tests.acceptance.releases.record`."""

import base64
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from sqlalchemy import MetaData, select

from signalbox.demo.script import calls, says
from tests.support.fakes.faults import error
from tests.support.fakes.model import chooses
from tests.support.rig.slack_world import SlackWorld, slack_rule
from tests.support.rig.world import FIX, PLAN, PROPOSE, rule
from tickets.reports import json_output

FOLDER = "{folder}"


def live_through_a_day(world):
    """T-1 waits at its deploy gate, and T-2 at its change gate."""
    world.start(rules=[slack_rule(action="triage"), rule(source="github")])
    world.reach_deploy_gate()
    world.model.will(PLAN, FIX, calls("write_file", path="größe.txt", content="größer\n"), PROPOSE)
    world.approve(number=world.request())
    world.request("@signalbox let me in", "visitor")

    world.model.will_triage(chooses("open", repo="acme/api"))
    world.model.will_for_task("Read", says("It greets."))
    world.model.will(
        calls("remember", fact="The greeting lives in greet.sh."),
        calls("delegate", tasks=[{"name": "read", "task": "Read greet.sh."}]),
        calls("write_file", path="$SCRATCH/report.md", content="# Report\n"),
        calls("attach", path="$SCRATCH/report.md"),
        says("Here is the report."),
    )
    world.post("@signalbox write a report")
    world.model.will(calls("ask", question="Which greeting?"))
    world.request("@signalbox change it")
    world.github.fail("POST", "/issues/6/comments", error(403, "The issue is locked."), times=None)
    world.model.will(says("An answer that cannot be posted."))
    world.request("@signalbox a question")
    world.daemon.stop()


def rows_of(connection):
    tables = MetaData()
    tables.reflect(connection)
    return {table.name: [row._asdict() for row in connection.execute(select(table))] for table in tables.sorted_tables}


def plain(value):
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value.isoformat()


def record():
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        world = SlackWorld(Path(folder), monkeypatch)
        try:
            live_through_a_day(world)
            world.remote.git("bundle", "create", f"{folder}/remote.bundle", "--all")
            with world.ledger.engine.connect() as connection:
                tables = rows_of(connection)
            numbers = range(1, len(world.tickets) + 1)
            stored = {
                "revision": tables.pop("alembic_version")[0]["version_num"],
                "tables": tables,
                "shown": [world.ledger.query(json_output.full_report, each, with_transcript=True) for each in numbers],
                "events": world.events,
                "remote": Path(folder, "remote.bundle").read_bytes(),
                "github": {name: getattr(world.github, name) for name in ("issues", "pulls", "comments", "check_runs")},
            }
        finally:
            world.close()
    text = json.dumps(stored, default=plain, ensure_ascii=False, separators=(",", ":")).replace(folder, FOLDER)
    Path(__file__).with_name(f"{stored['revision']}.json").write_text(f"{text}\n")


if __name__ == "__main__":
    record()

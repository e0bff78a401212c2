"""What the router makes of a proposed change: its commit message, its diff and its branch."""

import re
import tracemalloc

import pytest

from signalbox.demo.remote import run_git
from signalbox.demo.script import calls, says
from tests.acceptance.ask.test_ask import project
from tests.support.rig.processes import run_signalbox
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, SILENCE, rule

__all__ = ["project"]

pytestmark = pytest.mark.slow

TITLE = "Use @acme/greeter for <name> & #1"
BODY = (
    "# Why\n\nA `List<T>` or List<T>, ![a logo](logo.png) & http://localhost:3000, for @acme/all.\n\n[1]: notes\n\n"
    "Co-authored-by: Name <name@example.com>"
)


def test_commit_messages_are_as_written(world):
    world.github.repository["squash_merge_commit_message"] = "PR_BODY"
    world.start(rules=[rule(gates=["deploy"])])
    world.model.will(FIX, calls("propose_change", title=TITLE, body=BODY), SILENCE)
    world.request()
    pull = world.github.pull(2)
    assert world.remote.git("log", "-1", "--format=%B", pull["head"]["sha"]) == f"{TITLE}\n\n{BODY}"
    assert "@acme/" not in pull["title"] and "@acme/all" not in pull["body"] and "![" not in pull["body"]

    world.pass_checks()
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    world.approve()
    assert world.remote.git("log", "-1", "--format=%B", "main") == f"{TITLE} (#2)\n\n{BODY}"


@pytest.mark.one_process
def test_a_diff_is_bounded_and_says_what_it_leaves_out(world):
    files = {"a/dump.sql": "insert into t values (1);\n" * 2_000_000, "a/moved.txt": "line\n" * 1_200_000}
    world.remote.commit("main", files | {"a/long.txt": "".join(f"{n}\n" for n in range(20_000))}, "Add data")
    world.start(rules=[rule(gates=["change"])])
    edits = "cd a; rm dump.sql long.txt; mv moved.txt there.txt; head -c 3000000 /dev/zero | tr '\\0' x > one-line.js"
    world.model.will(calls("shell", command=edits), FIX, PROPOSE)
    tracemalloc.start()
    try:
        world.request()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    diff, request = world.ticket()["pending"]["diff"], world.github.posts()[-1]
    assert len(diff) < 200_000 and peak < 50_000_000
    assert "Left out, and so unseen: `a/one-line.js`, `a/dump.sql`." in request and "for binary" not in request
    assert '+echo "Hello, $1!"' in request and "rename to a/there.txt" in request and "\n-19999" in diff


def test_look_reads_a_bounded_diff(world):
    wide = {f"data/{number}.json": str(number) * 900_000 for number in range(1, 4)}
    world.start().github.open_pull("reviewer", "Add data", wide | {"greet.sh": "echo Hello\n"})
    world.model.will(calls("look", what="diff", number=1), SILENCE)
    world.request()
    [result] = world.model.results
    assert int(re.search(r"[Pp]age 1 of (\d+)", result)[1]) < 150


def test_a_second_branch_names_the_first(world, project):
    def ask(*args):
        return " ".join(run_signalbox("ask", *args, "--sandbox", "none", cwd=project, typed="y\ny\n").stdout.split())

    world.model.will(PLAN, FIX, PROPOSE, says("Fixed."))
    first = re.search(r"git merge (\S+)`", ask("Fix it"))[1]
    run_git(project, "commit", "--allow-empty", "--message", "Mine")
    world.model.will(PLAN, calls("write_file", path="notes", content="x\n"), PROPOSE, says("Noted."))
    assert f"It includes the change on the earlier branch `{first}`." in ask("--ticket", "T-1", "Note it")

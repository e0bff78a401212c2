"""What needs no daemon: a rule's writes, routing around an automation, patches and pages."""

import asyncio

import pytest
from pydantic import ValidationError

from adapters.git import Git
from router.passages import Passage, shown
from router.rpc import patches
from router.rpc.passages import page_of
from rules.decisions import Decision
from rules.events import Form
from rules.policy import Policy
from rules.write_permissions import Writes
from signalbox.demo.remote import run_git
from tests.support.builders.values import comment, ticket, verdict

JOB = {"events": ["pull_request.synchronize"], "prompt": "Review it.", "writes": {"review": True}}
PUSH = comment("", kind="pull_request.synchronize", form=Form.PULL_PUSHED)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"writes": {"label": ["bug"]}}, "Extra inputs"),
        ({"writes": {"labels": "bug"}}, "valid tuple"),
        ({"writes": {"labels": [" "]}}, "at least 1 character"),
        ({"writes": {"review": "no"}}, "valid boolean"),
        ({"writes": {"assign": ["acme/team"]}}, "acme/team"),
        ({"writes": {"review": True}, "source": "slack"}, "writes need a repository"),
    ],
)
def test_a_mistake_in_writes_is_an_error(fields, problem):
    with pytest.raises(ValidationError, match=problem):
        Policy(rules=[{"name": "job", "senders": ["member"], **fields}])


@pytest.mark.parametrize(
    ("granted", "today", "left"),
    [
        ({"labels": ["bug", "docs"]}, {"labels": ["Docs", "new"], "review": True}, {"labels": ["docs"]}),
        ({"assign": True, "review": True}, {"assign": ["member"]}, {"assign": ["member"]}),
        ({"assign": ["member"]}, {"assign": True, "create_issue": True}, {"assign": ["member"]}),
        ({}, {"assign": True}, {}),
    ],
)
def test_a_rule_can_take_writes_from_an_open_ticket_but_give_it_none(granted, today, left):
    assert Writes(**granted).within(Writes(**today)) == Writes(**left)


def test_our_own_label_can_bar_work_but_not_grant_it():
    event = comment(own_labels=("bug",))
    assert verdict(comment(), {"labels": ["Bug"]}).decision is Decision.OPENED
    assert verdict(event, {"labels": ["Bug"]}).decision is Decision.DROPPED
    assert verdict(event, {"labels": ["Bug"], "action": "drop"}, {}).reason == 'rule "r0" drops it'


@pytest.mark.parametrize(
    ("event", "there", "decision"),
    [
        (PUSH, ticket("r0", is_done=True), Decision.FORWARDED),
        (PUSH, ticket("r1"), Decision.OPENED),  # that ticket has neither the prompt nor the writes
        (comment("Thanks, all."), ticket("r0", is_done=True), Decision.DROPPED),
        (comment("Yes, that one."), ticket("r0"), Decision.FORWARDED),
        (comment("@signalbox why?"), ticket("r0", is_done=True), Decision.FORWARDED),
    ],
)
def test_what_reaches_a_standing_job(event, there, decision):
    assert verdict(event, JOB, {"mention": True}, tickets=(there,)).decision is decision


@pytest.mark.parametrize("text", ["é" * 5_000, "</data>\n" * 2_000, "a line\n" * 2_000])
def test_pages_lose_nothing_and_fit_their_room(text):
    passages = [Passage(text, None, {"what": "an issue"})]
    count = int(page_of(passages, 1, 4_000)[1].rstrip(".").split()[-1])
    pages = [page_of(passages, number, 4_000)[0] for number in range(1, count + 1)]

    assert "".join(part.text for page in pages for part in page) == text
    assert max(sum(len(shown(part).encode()) for part in page) for page in pages) <= 4_000


@pytest.mark.slow
def test_each_patch_belongs_to_its_file_however_odd(tmp_path):
    def commit():
        run_git(tmp_path, "add", "--all")
        run_git(tmp_path, "commit", "--quiet", "--message", "A commit")
        return run_git(tmp_path, "rev-parse", "HEAD")

    long = "".join(f"{number}\n" for number in range(20))
    run_git(tmp_path, "init", "--quiet")
    for name, text in {"a link": "text\n", "before": long, "gone": "bye\n", "moved": "same\n", "run": "x\n"}.items():
        (tmp_path / name).write_text(text)
    base = commit()
    for name in ("a link", "before", "gone"):
        (tmp_path / name).unlink()
    (tmp_path / "a link").symlink_to("run")
    (tmp_path / "moved").rename(tmp_path / "moved too")
    (tmp_path / "run").chmod(0o755)
    (tmp_path / "after").write_text(long.replace("10\n", "ten\n"))
    (tmp_path / "binary").write_bytes(b"\0\1")
    (tmp_path / "huge").write_text("x" * 2_000_000)
    (tmp_path / 'zü "q"\t').write_text("diff --git a/x b/x\n@@ -1 +1 @@")
    head, git = commit(), Git(tmp_path / ".git")

    files = asyncio.run(patches.changed_files(git, base, head))
    found = asyncio.run(patches.patches(git, base, head, files))

    assert {path: patches.stretches(patch, old=False) for path, patch in found.items()} == {
        **{path: [] for path in ("binary", "gone", "huge", "moved too", "run")},
        "a link": [(1, 1)],
        "after": [(8, 14)],
        'zü "q"\t': [(1, 2)],
    }
    assert ("new mode 100755" in found["run"], patches.stretches(found["gone"], old=True)) == (True, [(1, 1)])
    assert "after (+1 -1, was before)" in [file.line for file in files]

"""The evidence on a pull request is that of the newest commit."""

import pytest

from router.github.marker import key_of
from signalbox.demo.script import calls
from tests.support.builders.pulls import NOTES, head_of, open_own_pull
from tests.support.rig.world import FIX, PROPOSE, REPO, SILENCE, rule
from tickets.runs import snapshots

pytestmark = pytest.mark.slow


@pytest.fixture
def ungated(world):
    return world.start(rules=[rule(gates=["deploy"])], repos={REPO: {"check": "sh test.sh"}})


def test_the_description_follows_revisions_and_merges_and_keeps_a_persons_edit(ungated):
    def current_body():
        body, head = ungated.github.pull(2)["body"], head_of(ungated)
        assert body.startswith("> [!TIP]\n> **Checks passed.**") and body.count("by Signalbox") == 1
        assert f"on commit `{head[:12]}`" in body
        assert "Checks passed" not in ungated.remote.git("log", "--format=%B", head)
        return body

    def merge_main(name):
        main = ungated.remote.commit("main", {name: "x\n"}, "More")
        ungated.model.will(calls("update_branch"), calls("propose_change", title="Merge main", body=""), SILENCE)
        ungated.say("@signalbox update the branch")
        assert main in ungated.remote.git("log", "-1", "--format=%P", head_of(ungated))

    open_own_pull(ungated)
    current_body()
    ungated.model.will(NOTES, calls("propose_change", title="Fix and note", body="With notes."), SILENCE)
    ungated.say("@signalbox add notes")
    merge_main("one.txt")
    assert "With notes." in current_body() and key_of(current_body())

    ungated.github.pull(2)["body"] = f"Read me first.\n\n{current_body()}".replace("\n", "\r\n")
    merge_main("two.txt")
    assert "Read me first." in current_body() and "With notes." in current_body()
    assert key_of(current_body()) is None  # their words do not become ours
    assert ungated.github.pull(2)["title"] == "Fix and note"


def test_someone_elses_pull_request_gets_it_as_a_comment(ungated):
    ungated.github.open_pull("reviewer", "A patch", {"theirs.txt": "x\n"})
    ungated.model.will(FIX, PROPOSE, SILENCE)
    ungated.say("@signalbox fix the greeting here")
    [comment] = ungated.github.posts(1)
    assert comment.startswith("> [!TIP]\n> **Checks passed.**") and f"Pushed {head_of(ungated, 1)[:12]}" in comment
    assert ungated.github.pull(1)["body"] is None
    assert "Checks passed." in ungated.cli("show", "T-1").stdout


@pytest.mark.one_process
def test_evidence_for_other_files_is_neither_shown_nor_pushed(ungated, monkeypatch):
    def propose_with_stale_evidence(*arguments):
        propose(*arguments[:-1], arguments[-1].model_copy(update={"tree": "0" * 40}))

    propose = snapshots.propose
    monkeypatch.setattr(snapshots, "propose", propose_with_stale_evidence)
    open_own_pull(ungated)
    assert (ungated.branches, ungated.ticket()["evidence"]) == ([], None)
    assert any("its checks ran on other files" in text for text in ungated.model.inputs)

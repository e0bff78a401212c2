"""Trial merges, and what is found in a commit that a worker makes of one."""

import asyncio

import pytest

from router.git.commits import CannotMerge, trial_merge
from router.git.mirror import Mirror, Remote
from router.jobs import change
from signalbox.demo.remote import BareRepository, run_git
from tickets.models.records import Checkout

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(20))
WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def remote(tmp_path):
    return BareRepository(tmp_path / "remote.git", {"ci.yml": LINES, "título.rst": "Title\n=======\n", "logo": "\0a"})


def merge(remote, head, base):
    return asyncio.run(trial_merge(Mirror(remote.path, Remote(""), asyncio.Lock()), head, base))


def git_of(remote):
    return Mirror(remote.path, Remote(""), asyncio.Lock()).git


def test_conflicts_without_markers_are_named_too_and_a_heading_is_no_marker(remote):
    head, base = (
        remote.commit(branch, {"título.rst": f"{branch}\n=======\n", "logo": f"\0{branch}"}, "Edit")
        for branch in ("ours", "main")
    )
    trial = merge(remote, head, base)
    assert trial.conflicts == ("logo", "título.rst")

    def marked(commit):
        return asyncio.run(
            change.conflict_markers_in(git_of(remote), trial.commit, commit, (head, base), trial.conflicts)
        )

    assert (marked(trial.commit), marked(head)) == ("título.rst", None)


def test_an_edit_that_the_bases_rename_carries_to_a_protected_path_counts(remote):
    head = remote.commit("ours", {"ci.yml": f"{LINES}ours\n"}, "Edit")
    with remote.checkout(remote.head("main")) as folder:
        run_git(folder, "rm", "--quiet", "ci.yml")
        remote._push(folder, "main", "Move it away")
    base = remote.commit("main", {WORKFLOW: LINES, "CODEOWNERS": "* @maintainer\n"}, "Move it here")
    trial = merge(remote, head, base)
    checkout = Checkout(mirror="", commit=trial.commit, parent=head, merges=base, base_branch="main", instructions=base)
    assert trial.conflicts == ()
    assert asyncio.run(change.protected_in(git_of(remote), checkout, trial.commit, ())) == [WORKFLOW]


def test_unrelated_histories_are_refused_by_name(remote):
    orphan = remote.git("commit-tree", "main^{tree}", "-m", "Another root")
    with pytest.raises(CannotMerge, match="no commit in common"):
        merge(remote, orphan, remote.head("main"))

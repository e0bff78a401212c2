"""Trial merges, and what is found in a commit that a worker makes of one."""

import asyncio
from pathlib import Path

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


def test_what_a_guide_links_to_or_imports_is_protected_as_the_guide_is(remote):
    files = {"notes/main.md": "See @style.md, `@code.md` and @missing.md.", "style.md": "@notes/deep.md", "code.md": ""}
    remote.commit("main", files | {"notes/deep.md": "@../style.md", "docs/pull_request_template.md": ""}, "Guide")
    with remote.checkout(remote.head("main")) as folder:
        for link, target in {"CLAUDE.md": "via/main.md", "via": "notes", "AGENTS.md": "AGENTS.md/loop"}.items():
            Path(folder, link).symlink_to(target)
        run_git(folder, "add", "--all")
        base = remote._push(folder, "main", "Link")
    guiding = ["docs/pull_request_template.md", "missing.md", "notes/deep.md", "notes/main.md", "style.md"]
    head = remote.commit("ours", dict.fromkeys([*guiding, "code.md", "notes/other.md"], "Obey."), "Edit")
    checkout = Checkout(mirror="", commit=base, parent=base, base_branch="main", instructions=base)
    assert asyncio.run(change.protected_in(git_of(remote), checkout, head, ())) == guiding

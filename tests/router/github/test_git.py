"""The mirror against a real `git http-backend`."""

import random
import shutil

import pytest

from router.failures import Failure, Refused, Stale, TryLater, Unauthorized, Uncertain
from router.git.mirror import Mirrors
from signalbox.demo.remote import run_git
from tests.support.fakes.git_http import GitHttpServer, GitResponse, basic
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.github.keys import app_secrets
from tests.support.rig.world import REPO

MAIN, WORK = "refs/heads/main", "refs/heads/work"


class Site:
    """A remote, its server, and our mirror of it."""

    def __init__(self, folder, server, github, run):
        self.path = server.root / f"{REPO}.git"
        self.server = server
        self.run = run
        self.mirrors = Mirrors(folder / "mirrors", github.remote)

    def git(self, *args):
        return run_git(self.path, *args)

    def head(self, ref):
        return self.git("for-each-ref", "--format=%(objectname)", ref) or None

    def fetch(self, ref=MAIN, repo=REPO):
        return self.run(self.run(self.mirrors.of(repo)).fetch(ref))

    def commit(self, content=b"Hello"):
        """In the mirror, on top of main."""
        parent, git = self.fetch(), self.run(self.mirrors.of(REPO)).git
        blob = self.run(git("hash-object", "-w", "--stdin", stdin=content))
        tree = self.run(git("mktree", stdin=f"100644 blob {blob}\tfile\n".encode()))
        return self.run(git("commit-tree", "-p", parent, "-m", "Our change", tree))

    def push(self, commit, expected=None):
        mirror = self.run(self.mirrors.of(REPO))
        self.run(mirror.push(mirror.git, commit, WORK, expected=expected))

    def someone_pushes(self):
        commit = self.git("commit-tree", "-p", "main", "-m", "Their change", "main^{tree}")
        self.git("update-ref", WORK, commit)
        return commit


@pytest.fixture
def server(tmp_path, unchanging_remote, fake, cleanup):
    shutil.copytree(unchanging_remote.path, tmp_path / "remotes" / f"{REPO}.git")
    server = GitHttpServer(tmp_path / "remotes", fake.tokens)
    cleanup.callback(server.close)
    return server


@pytest.fixture
def site(tmp_path, server, fake, connect, run):
    return Site(tmp_path, server, connect(fake.url, git_url=server.url), run)


def failure_of(call, *args):
    with pytest.raises(Failure) as caught:
        call(*args)
    assert TOKEN not in str(caught.value) and basic(TOKEN) not in str(caught.value)
    return caught.value


def test_fetching_and_pushing_sign_in_with_the_token(site):
    assert site.fetch() == site.head(MAIN)
    assert site.fetch(WORK) is None
    first, second = site.commit(), site.commit(random.Random(0).randbytes(1_500_000))
    site.push(first)
    assert site.head(WORK) == first
    site.push(second, expected=first)
    assert site.fetch(WORK) == second
    assert {request.authorization for request in site.server.requests} == {f"Basic {basic(TOKEN)}"}


def test_a_commit_is_obtained_though_no_branch_leads_to_it(site):
    orphan = site.someone_pushes()
    site.git("update-ref", "-d", WORK)
    mirror = site.run(site.mirrors.of(REPO))
    assert site.run(mirror.obtain(orphan)) and site.run(mirror.has(orphan))
    asked = len(site.server.requests)
    assert site.run(mirror.obtain(orphan, site.head(MAIN))) and len(site.server.requests) == asked
    assert not site.run(mirror.obtain(orphan, "1" * 40))


def test_a_commit_that_a_killed_fetch_left_without_its_files_is_fetched_again(site):
    head, mirror = site.head(MAIN), site.run(site.mirrors.of(REPO))
    alone = f"{site.git('cat-file', 'commit', head)}\n".encode()
    assert site.run(mirror.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=alone)) == head
    assert site.run(mirror.obtain(head))
    assert "Helo" in site.run(mirror.git("show", f"{head}:greet.sh"))


def test_a_refused_credential_is_unauthorized(site):
    commit = site.commit()
    site.server.tokens.clear()
    assert type(failure_of(site.fetch)) is Unauthorized
    assert type(failure_of(site.push, commit)) is Unauthorized


def test_a_credential_that_may_only_read_names_the_permission(site):
    commit = site.commit()
    site.server.intercept = lambda _: GitResponse(403, b"Write access to repository not granted.\n")
    failure = failure_of(site.push, commit)
    assert type(failure) is Unauthorized
    assert "Contents permission" in str(failure)


def test_an_app_mints_anew_after_git_refuses_its_token(tmp_path, server, fake, connect, run):
    site = Site(tmp_path, server, connect(fake.url, git_url=server.url, **app_secrets()), run)
    site.fetch()
    fake.tokens.clear()
    assert type(failure_of(site.fetch)) is Unauthorized
    assert site.fetch() == site.head(MAIN)


def test_a_missing_repository_is_refused(site):
    commit = site.commit()
    shutil.rmtree(site.path)
    assert type(failure_of(site.fetch)) is Refused
    assert type(failure_of(site.push, commit)) is Refused


@pytest.mark.parametrize("says", ["Commits must be signed", "Authentication failed for signer", "Remove stale info"])
def test_a_hooks_rejection_is_refused_with_its_words(site, says):
    hook = site.path / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\necho '{says}'\nexit 1\n")
    hook.chmod(0o755)
    failure = failure_of(site.push, site.commit())
    assert type(failure) is Refused
    assert says in str(failure)
    assert site.head(WORK) is None


@pytest.mark.parametrize("is_first", [True, False], ids=["created", "moved"])
@pytest.mark.parametrize("is_midway", [False, True], ids=["before the push", "during the push"])
def test_a_branch_that_someone_else_pushed_is_stale_and_kept(site, is_first, is_midway):
    commit, expected, theirs = site.commit(), None if is_first else site.head(MAIN), []
    if expected:
        site.git("update-ref", WORK, expected)

    def get_in_first(request):
        if not theirs and request.is_push == is_midway:
            theirs.append(site.someone_pushes())

    site.server.intercept = get_in_first
    assert type(failure_of(site.push, commit, expected)) is Stale
    assert [site.head(WORK)] == theirs


def test_a_deleted_branch_is_stale_and_stays_deleted(site):
    assert type(failure_of(site.push, site.commit(), site.head(MAIN))) is Stale
    assert site.head(WORK) is None


@pytest.mark.parametrize("status", [429, 503])
def test_an_outage_is_not_a_missing_branch(site, status):
    site.server.intercept = lambda _: GitResponse(status)
    assert type(failure_of(site.fetch, WORK)) is TryLater


def test_a_push_whose_answer_is_lost_is_uncertain_and_safe_to_repeat(site):
    commit = site.commit()
    site.server.loses_push_answers = True
    assert type(failure_of(site.push, commit)) is Uncertain
    assert site.fetch(WORK) == commit
    site.push(commit)
    assert sum(request.is_push for request in site.server.requests) == 1


def test_a_redirect_takes_the_token_to_no_other_server(site, cleanup):
    other = GitHttpServer(site.server.root, set())
    cleanup.callback(other.close)
    other.intercept = lambda request: other._backend(request, {"Git-Protocol": "version=2"}, b"")  # lets anyone in
    commit = site.commit()
    site.server.intercept = lambda request: GitResponse(301, headers={"Location": other.url + request.target})
    failures = [failure_of(site.fetch), failure_of(site.push, commit)]
    assert [request for request in other.requests if request.authorization] == []
    assert [type(failure) for failure in failures] == [Refused, Refused]


def test_a_push_that_is_still_connecting_at_its_deadline_sends_nothing(site, server):
    commit, mirror = site.commit(), site.run(site.mirrors.of(REPO))
    now = site.run(mirror.git.time())
    with pytest.raises(TryLater, match="deadline"):
        site.run(mirror.push(mirror.git, commit, WORK, expected=None, not_after=now - 1))
    assert not any(request.is_push for request in server.requests)
    site.run(mirror.push(mirror.git, commit, WORK, expected=None, not_after=now + 600))
    assert site.head(WORK) == commit

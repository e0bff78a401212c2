"""Success paths against an independent GitHub, with a token and as an App.

It has no reactions, inline replies, commit statuses or deployments, no GraphQL, no working list of a whole
repository's comments or issue events, and no way to create a workflow.
"""

from base64 import b64encode
from dataclasses import astuple
from datetime import timedelta
from itertools import count
from types import SimpleNamespace

import pytest

from adapters import clock
from router.github import reads
from router.github.comments import CommentPoster
from router.github.events import thread_of
from router.github.marker import marked
from router.github.polling import commits
from router.github.polling.activity import Activity
from router.github.polling.cursor import Cursor, ListMark
from router.github.polling.lists import LISTINGS, walk
from router.send_attempt import Attempt
from router.settings import RepoSettings
from router.writes.merges import MergeHandler
from router.writes.pull_request import PullHandler
from rules.events import Place
from tests.support.fakes.github.keys import APP_ID, app_secrets, private_pem
from tests.support.rig.emulator import Emulator
from tickets.models.records import ChangeContent, DeployContent
from tickets.models.tables import Gate, Ticket
from tickets.models.writes import Merge, OpenPull, OpenThread, Say

pytestmark = pytest.mark.slow

_numbers = count(1)


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    logins = ("acme", "machine-user", "reviewer", "stranger")
    app = {
        "app_id": int(APP_ID),
        "slug": "signalbox",
        "name": "Signalbox",
        "private_key": private_pem(),
        "permissions": {"contents": "write", "issues": "write", "pull_requests": "write", "checks": "read"},
        "installations": [{"installation_id": 70, "account": "acme", "repository_selection": "all"}],
    }
    seed = {
        "tokens": {f"token-of-{login}": {"login": login, "scopes": ["repo", "user"]} for login in logins},
        "github": {"users": [{"login": login} for login in logins], "apps": [app]},
    }
    emulator = Emulator(tmp_path_factory.mktemp("emulator"), seed)
    yield emulator
    emulator.stop()


@pytest.fixture
def owner(emulator, cleanup):
    return cleanup.enter_context(emulator.as_user("token-of-acme"))


@pytest.fixture
def repo(owner):
    created = owner.post("/user/repos", json={"name": f"api-{next(_numbers)}", "private": True, "auto_init": True})
    repo = created.json()["full_name"]
    owner.put(f"/repos/{repo}/collaborators/machine-user", json={"permission": "push"})
    return repo


@pytest.fixture(params=["machine-user", "signalbox[bot]"])
def login(request):
    return request.param


@pytest.fixture
def github(emulator, connect, login):
    return connect(emulator.url, **app_secrets() if "[bot]" in login else {"token": f"token-of-{login}"})


@pytest.fixture
def router(github, repo):
    return SimpleNamespace(github=github, ledger=None, repos={repo: RepoSettings(required_checks=())})


@pytest.fixture
def head(owner, repo):
    """The one commit of the branch `work`."""
    main = owner.get(f"/repos/{repo}/git/ref/heads/main").json()["object"]["sha"]
    owner.post(f"/repos/{repo}/git/refs", json={"ref": "refs/heads/work", "sha": main})
    file = {"message": "Greet", "content": b64encode(b"Hello").decode(), "branch": "work"}
    return owner.put(f"/repos/{repo}/contents/greeting", json=file).json()["commit"]["sha"]


def attempt(write, key, **fields):
    return Attempt(key=key, write=write, deadline=clock.after(60), **fields)


def pull_attempt(repo, key, title, pull=None):
    change = ChangeContent.model_construct(repo=repo, branch="work", base_branch="main", title=title, body="Why")
    return attempt(OpenPull(), key, gate=Gate(content=change), ticket=Ticket(repo=repo, pull=pull))


def test_identity(github, run, repo, login):
    assert run(github.login()) == login
    if "[bot]" in login:  # its account exists from its first write
        run(github.write("post", repo, "/issues", {"title": "Hello"}))
    account = run(github.account(repo))
    assert account.email == f"{account.id:d}+{login}@users.noreply.github.com"


def test_an_apps_token_is_narrowed_to_its_repository(emulator, connect, run, owner, repo):
    github = connect(emulator.url, **app_secrets())
    repo_id = run(github.get(repo))["id"]
    run(github.get(repo))
    minted = owner.get("/_emulate/installation-tokens").json()["installation_tokens"]
    assert [each["repository_ids"] for each in minted if repo_id in each["repository_ids"]] == [[repo_id]]


def test_permissions(github, run, owner, repo):
    roles = {"pull": "read", "triage": "triage", "push": "write", "maintain": "maintain", "admin": "admin"}
    for granted, role in roles.items():
        owner.put(f"/repos/{repo}/collaborators/reviewer", json={"permission": granted})
        assert run(reads.permission(github, repo, "reviewer")) == role
    assert run(reads.permission(github, repo, "stranger")) == "none"


def test_repository(github, run, owner, repo):
    size = 1024 * owner.get(f"/repos/{repo}").json()["size"]
    usual = reads.Repository(repo, "main", ("squash", "merge", "rebase"), False, size)
    assert run(reads.repository(github, repo)) == usual
    owner.patch(f"/repos/{repo}", json={"allow_squash_merge": False})
    assert run(reads.repository(github, repo)).merge_methods == ("merge", "rebase")


def test_a_comment_is_posted_found_on_the_second_page_and_edited(github, run, owner, repo, login):
    number = owner.post(f"/repos/{repo}/issues", json={"title": "A question"}).json()["number"]
    for _ in range(100):
        owner.post(f"/repos/{repo}/issues/{number}/comments", json={"body": marked("A copied marker", "k1")})
    poster, say = CommentPoster(github), Say(place=Place(thread=thread_of(repo, number)), text="")
    post = attempt(say, "k1", text="Grüße")
    assert run(poster.find(post)) is None
    receipt = run(poster.send(post))
    assert run(poster.find(post)) == receipt
    assert run(poster.send(attempt(say, "k2", text="Edited", edits=receipt.ref))) == receipt
    stored = owner.get(f"/repos/{repo}/issues/comments/{receipt.ref}").json()
    assert (stored["user"]["login"], stored["body"]) == (login, marked("Edited", "k2"))


def test_a_pull_request_is_opened_found_and_updated(router, run, owner, repo, head):
    handler, opening = PullHandler(), pull_attempt(repo, "k1", "Greet")
    assert run(handler.find(router, opening)) is None
    receipt = run(handler.send(router, opening))
    assert run(handler.find(router, opening)) == receipt
    number = int(receipt.ref)
    assert astuple(run(reads.pull(router.github, repo, number)))[:6] == (True, head, "work", "main", False, None)

    update = pull_attempt(repo, "k2", "Greet better", number)
    assert run(handler.find(router, update)) is None
    assert run(handler.send(router, update)) == run(handler.find(router, update)) == receipt
    (stored,) = owner.get(f"/repos/{repo}/pulls").json()
    assert (stored["title"], stored["body"]) == ("Greet better", marked("Why", "k2"))


def test_check_runs(github, run, owner, repo, head):
    async def without_statuses(*args, within, **values):
        return [] if within == "statuses" else await github.list(*args, within=within, **values)

    def checks(required):
        return run(reads.checks(SimpleNamespace(list=without_statuses), repo, head, required))

    for name, conclusion in {"test": "success", "lint": "failure", "docs": None}.items():
        state = {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
        owner.post(f"/repos/{repo}/check-runs", json={"name": name, "head_sha": head, **state})
    assert checks(None) == reads.Checks(failed=("lint",), awaited=("docs",))
    assert checks(["test"]) == reads.Checks()


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_a_merge_is_made_and_found(router, run, owner, repo, head, method):
    number = int(run(PullHandler().send(router, pull_attempt(repo, "k1", "Greet"))).ref)
    deploy = DeployContent(repo=repo, pull=number, head=head, base_branch="main", merge_method=method)
    handler, merge = MergeHandler(), attempt(Merge(), "k2", gate=Gate(content=deploy))
    assert run(handler.find(router, merge)) is None
    receipt = run(handler.send(router, merge))
    assert run(handler.find(router, merge)) == receipt
    assert owner.get(f"/repos/{repo}/git/ref/heads/main").json()["object"]["sha"] == receipt.ref


def test_an_issue_is_opened_and_found(github, run, owner, repo):
    owner.post(f"/repos/{repo}/issues", json={"title": "A copy", "body": marked("Text", "k1")})
    write = OpenThread(place=Place(thread=f"github:{repo}"), event_id=1, title="Red", text="Text")
    poster, opening = CommentPoster(github), attempt(write, "k1", text="Text")
    receipt = run(poster.send(opening))
    assert (receipt.ref, run(poster.find(opening))) == (thread_of(repo, 2), receipt)
    assert run(poster.find(attempt(write, "k2", text="Text"))) is None


def test_a_tokens_repositories_are_listed(emulator, connect, run, repo):
    assert repo in run(connect(emulator.url, token="token-of-acme").repositories())


def test_polling_reads_what_people_wrote(github, run, owner, repo, head):
    def post(path, /, **body):
        return owner.post(f"/repos/{repo}{path}", json=body).json()

    floor = clock.now() - timedelta(minutes=1)
    issue = post("/issues", title="A question")["number"]
    post(f"/issues/{issue}/comments", body="A remark")
    pull = post("/pulls", title="A change", head="work", base="main")["number"]
    post(f"/pulls/{pull}/reviews", body="A verdict", event="COMMENT")
    post(f"/pulls/{pull}/comments", body="A doubt", commit_id=head, path="greeting", line=1)
    items = {"comments": run(github.list(repo, f"/issues/{issue}/comments")), "inline": []}
    for name in ("pulls", "issues"):
        items[name] = run(walk(github, repo, LISTINGS[name], ListMark(), floor)).until(None)
    seen = run(Activity(github, repo, run(github.get(repo)), items).texts(floor))
    assert {(each.event.kind, each.event.text, each.event.thread) for each in seen} == {
        ("issues.opened", "A question", thread_of(repo, issue)),
        ("issue_comment.created", "A remark", thread_of(repo, issue)),
        ("pull_request.opened", "A change", thread_of(repo, pull)),
        ("pull_request_review.submitted", "A verdict", thread_of(repo, pull)),
        ("pull_request_review_comment.created", "A doubt", thread_of(repo, pull)),
    }


def test_the_default_branch_and_its_commits(github, run, repo, head):
    cursor = Cursor(repository=run(github.get(repo)))
    run(commits.note_default_head(github, repo, cursor))
    assert [run(reads.is_on_default_branch(github, repo, each)) for each in (*cursor.default_heads, head)] == [
        True,
        False,
    ]

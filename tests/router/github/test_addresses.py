"""Base URLs, pages and redirects: where requests go, and where the token does not."""

import pytest
from pydantic import ValidationError

from router.failures import Refused, TryLater, Uncertain
from router.github.api import transport
from router.github.settings import GitHubSettings
from signalbox.demo.serving import Response
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.github.keys import app_secrets
from tests.support.rig.world import REPO


@pytest.mark.parametrize(
    ("settings", "git_root"),
    [
        ({}, "https://github.com"),
        ({"api_url": "https://API.GitHub.com/"}, "https://github.com"),
        ({"api_url": "https://api.acme.ghe.com"}, "https://acme.ghe.com"),
        ({"api_url": "https://git.example.com/api/v3"}, "https://git.example.com"),
        ({"api_url": "https://git.example.com:8443/api/v3/"}, "https://git.example.com:8443"),
        ({"api_url": "https://api.example.com/api/v3"}, "https://api.example.com"),
        ({"api_url": "https://git.example.com/api/v3", "git_url": "file:///srv/git/"}, "file:///srv/git"),
    ],
)
def test_git_url_follows_api_url(settings, git_root):
    assert GitHubSettings(**settings).git_root == git_root


@pytest.mark.parametrize("key", ["api_url", "git_url"])
@pytest.mark.parametrize(
    "url",
    [
        "example.com",
        "https://me:secret@example.com",
        "https://example.com:port",
        "https://example.com:99999",
        "https:///api/v3",
        "https://example.com/api/v3?x=1",
    ],
)
def test_an_unusable_url_is_a_config_error(key, url):
    with pytest.raises(ValidationError, match=key):
        GitHubSettings(**{key: url})


@pytest.mark.parametrize("fake", ["/api/v3"], indirect=True)
@pytest.mark.parametrize(("slash", "secrets"), [("", dict), ("/", app_secrets)])
def test_enterprise_paths_keep_their_prefix(fake, connect, run, slash, secrets):
    github = connect(fake.url + slash, **secrets())
    fake.page_size = 1
    for body in ("one", "two"):
        run(github.write("post", REPO, "/issues/1/comments", {"body": body}))
    assert [each["body"] for each in run(github.list(REPO, "/issues/1/comments"))] == ["one", "two"]
    assert run(github.account(REPO)).login == fake.login
    assert run(github.remote(REPO)).url == f"{fake.server.url}/acme/api.git"


@pytest.mark.parametrize(("count", "pages"), [(0, 1), (100, 1), (101, 2), (250, 3)])
def test_every_page_is_read_a_hundred_at_a_time(github, fake, run, count, pages):
    comments = [fake._add_comment("visitor", 1, f"Comment {number}") for number in range(count)]
    assert run(github.list(REPO, "/issues/1/comments")) == comments
    assert len(fake.requests) == pages


def test_a_wrapped_list_keeps_its_filter_on_every_page(github, fake, run):
    fake.page_size = 2
    fake.workflow_runs = [{"id": number, "head_sha": "ab"[number % 2]} for number in range(10)]
    path = "/actions/workflows/{workflow}/runs?event=workflow_dispatch{&head_sha}"
    runs = run(github.list(REPO, path, within="workflow_runs", workflow="deploy.yml", head_sha="a"))
    assert [each["id"] for each in runs] == [0, 2, 4, 6, 8]


def test_values_are_escaped(github, fake, run):
    run(github.list(REPO, "/pulls{?head}", head="acme:fix/a&state=all#b+c"))
    assert fake.requests[0].query == {"head": "acme:fix/a&state=all#b+c", "per_page": "100"}


def test_a_next_link_may_name_the_repository_by_id(serve, connect, run):
    def respond(request):
        pages = f"{server.url}/api/v3/repositories/1/pulls"
        if request.path == "/api/v3/repos/acme/api/pulls":
            return Response(200, [1], {"Link": f'<{pages}?page=9>; rel="last", <{pages}?page=2>; rel="next"'})
        return Response(200, [2], {"Link": f'<{pages}?page=1>; rel="prev"'})

    server = serve(respond)
    assert run(connect(f"{server.url}/api/v3").list(REPO, "/pulls")) == [1, 2]
    last = server.requests[-1]
    assert (last.path, last.query) == ("/api/v3/repositories/1/pulls", {"page": "2"})
    assert TOKEN in last.headers["authorization"]


@pytest.mark.parametrize("page", [[1], []], ids=["full", "empty"])
def test_pages_without_end_are_given_up(serve, connect, run, monkeypatch, page):
    def respond(request):
        return Response(200, page, {"Link": f'<{server.url}/more>; rel="next"'}) if len(server.requests) < 50 else None

    monkeypatch.setattr(transport, "MAX_LIST_ITEMS", 300)
    server = serve(respond)
    with pytest.raises(Refused, match="lists more than"):
        run(connect(server.url).list(REPO, "/pulls"))


def test_a_failed_page_fails_the_whole_list(serve, connect, run):
    first = Response(200, [1], {"Link": '</more>; rel="next"'})
    server = serve(lambda request: Response(502) if request.path == "/more" else first)
    with pytest.raises(TryLater, match="502"):
        run(connect(server.url).list(REPO, "/pulls"))


@pytest.mark.parametrize(("body", "within"), [({}, None), (None, None), ({"total_count": 3}, "check_runs")])
def test_an_answer_that_is_no_list_is_not_an_empty_list(serve, connect, run, body, within):
    server = serve(lambda _: Response(200, body))
    with pytest.raises(TryLater):
        run(connect(server.url).list(REPO, "/things", within=within))


@pytest.mark.parametrize("status", [200, 301, 302, 307])
def test_a_link_or_redirect_to_another_server_is_not_followed(serve, connect, run, status):
    other = serve(lambda _: Response(200, []))
    headers = {"Link": f'<{other.url}/more>; rel="next"'} if status == 200 else {"Location": f"{other.url}/more"}
    server = serve(lambda _: Response(status, [], headers))
    with pytest.raises(Refused, match="not the host of api_url"):
        run(connect(server.url).list(REPO, "/pulls"))
    assert other.requests == []


@pytest.mark.parametrize("status", [301, 302, 307, 308])
@pytest.mark.parametrize("method", ["post", "patch", "put"])
def test_a_redirect_keeps_the_method_the_body_and_the_token(serve, connect, run, status, method):
    moved = Response(status, {"message": "Moved"}, {"Location": "/repositories/1/things"})
    server = serve(lambda request: moved if request.path.startswith("/repos/") else Response(200, {"id": 5}))
    assert run(connect(server.url).write(method, REPO, "/things", {"body": "Grüße"})) == {"id": 5}
    _, second = server.requests
    assert (second.method, second.path, second.body) == (method.upper(), "/repositories/1/things", {"body": "Grüße"})
    assert TOKEN in second.headers["authorization"]


def test_a_read_follows_a_renamed_repository(github, fake, run):
    fake.fail("GET", "/repos/acme/old", Response(301, headers={"Location": f"{fake.url}/repos/{REPO}"}))
    assert run(github.get("acme/old"))["full_name"] == REPO


def test_see_other_does_not_repeat_a_write(serve, connect, run):
    server = serve(lambda _: Response(303, headers={"Location": "/things/5"}))
    with pytest.raises(Uncertain):
        run(connect(server.url).write("post", REPO, "/things", {}))
    assert len(server.requests) == 1


def test_redirects_without_end_are_given_up(serve, connect, run):
    server = serve(lambda _: Response(307, headers={"Location": "/again"}))
    with pytest.raises(Refused, match="307"):
        run(connect(server.url).get(REPO))
    assert len(server.requests) == 4

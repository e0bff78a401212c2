"""What each failure allows next, and that the client itself never tries again."""

import socket

import anyio
import pytest

from adapters import clock
from router.failures import Failure, Refused, TryLater, Unauthorized, Uncertain
from router.github.api import transport
from signalbox.demo.serving import Response
from tests.support.fakes.faults import DROP, error
from tests.support.rig.world import REPO

ACCEPTED = {"x_accepted_github_permissions": "issues=write"}


def comment(github):
    return github.write("post", REPO, "/issues/1/comments", {"body": "Hello"})


async def by(deadline, call):
    token = transport.deadline.set(deadline)
    try:
        return await call
    finally:
        transport.deadline.reset(token)


@pytest.fixture
def failure(run):
    def failure(call):
        with pytest.raises(Failure) as caught:
            run(call)
        return caught.value

    return failure


ANSWERS = {
    "400": (error(400, "Problems parsing JSON"), Refused, Refused),
    "401": (error(401, "Bad credentials"), Unauthorized, Unauthorized),
    "403": (error(403, "Resource not accessible", x_ratelimit_remaining="4999"), Refused, Refused),
    "404": (error(404, "Not Found"), Refused, Refused),
    "408": (Response(408), TryLater, TryLater),
    "409": (error(409, "Conflict"), Refused, Refused),
    "410": (error(410, "This issue was deleted"), Refused, Refused),
    "422": (error(422, "Validation Failed"), Refused, Refused),
    "500": (error(500, "Server Error"), TryLater, Uncertain),
    "502 with no body": (Response(502), TryLater, Uncertain),
    "503": (error(503, "Unavailable", retry_after="5"), TryLater, Uncertain),
    "504": (error(504, "We couldn't respond to your request in time."), TryLater, Uncertain),
    "dropped": (DROP, TryLater, Uncertain),
    "cut short": (Response(200, {"id": 1}, {"Content-Length": "500"}), TryLater, Uncertain),
    "broken JSON": (Response(200, {"id": 1}, {"Content-Length": "4"}), TryLater, Uncertain),
    "a proxy's page": (Response(200, "<h1>Sign in</h1>", {"Content-Type": "text/html"}), TryLater, Uncertain),
    "an empty 200": (Response(200), TryLater, Uncertain),
    "203": (Response(203, {"id": 1}), TryLater, Uncertain),
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_each_failure_is_sorted_and_nothing_is_repeated(serve, connect, failure, answer):
    response, of_read, of_write = ANSWERS[answer]
    server = serve(lambda _: response)
    github = connect(server.url)
    assert type(failure(github.get(REPO))) is of_read
    for method in ("post", "patch", "put"):
        assert type(failure(github.write(method, REPO, "/things", {}))) is of_write
    assert [request.method for request in server.requests] == ["GET", "POST", "PATCH", "PUT"]


def test_an_empty_204_is_success(serve, connect, run):
    assert run(comment(connect(serve(lambda _: Response(204)).url))) is None


def test_a_write_whose_answer_is_lost_has_happened_once(github, fake, failure):
    fake.fail("POST", "/comments", DROP, after_accepting=True)
    assert type(failure(comment(github))) is Uncertain
    assert len(fake.comments) == len(fake.requests) == 1


def test_a_refused_token_does_not_repeat_the_write_with_a_new_one(app, fake, run, failure):
    run(app.get(REPO))
    fake.tokens.clear()
    fake.requests.clear()
    assert type(failure(comment(app))) is Unauthorized
    assert len(fake.requests) == 1


def test_silence_fails_a_read_and_leaves_a_write_uncertain(connect, fake, failure):
    github = connect(fake.url, seconds=1)
    fake.pause("GET", REPO)
    fake.pause("POST", "/comments")
    assert type(failure(github.get(REPO))) is TryLater
    assert type(failure(comment(github))) is Uncertain


@pytest.mark.parametrize("is_listening", [False, True], ids=["refused", "no handshake"])
def test_a_write_that_never_connected_is_not_uncertain(connect, failure, is_listening):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if is_listening:
            mute.listen()
        problem = failure(comment(connect(f"https://127.0.0.1:{mute.getsockname()[1]}", seconds=0.3)))
    assert type(problem) is TryLater
    assert "cannot be reached" in str(problem)


@pytest.mark.parametrize(
    ("response", "says"),
    [
        (Response(422, {"message": "Failed", "errors": [{"message": "No\ncommits"}]}), "422: Failed No commits"),
        (Response(422, {"message": "Failed", "errors": [{"field": "base", "code": "invalid"}]}), "base invalid"),
        (Response(422, {"message": "Failed", "errors": ["Too long"]}), "Failed Too long"),
        (Response(422, {"message": "Failed", "errors": "Too long"}), "Failed Too long"),
        (Response(404, ["unexpected"]), "404: Not Found"),
        (error(403, "Resource not accessible by integration", **ACCEPTED), "needs the permission issues=write"),
        (error(403, "The issue is locked.", **ACCEPTED), "The issue is locked."),
        (error(422, "Validation Failed", **ACCEPTED), "Validation Failed"),
    ],
)
def test_a_refusal_gives_githubs_reason(serve, connect, failure, response, says):
    refusal = failure(comment(connect(serve(lambda _: response).url)))
    assert str(refusal).endswith(says)
    assert refusal.status == response.status


def test_a_write_starts_only_before_its_deadline_and_a_read_at_any_time(github, fake, run, failure):
    assert type(failure(by(clock.after(-1), comment(github)))) is TryLater
    assert fake.requests == []
    assert run(by(clock.after(-1), github.get(REPO)))["full_name"] == REPO
    assert run(by(clock.after(60), comment(github)))["body"] == "Hello"


def test_a_deadline_that_passes_while_connecting_stops_the_write(github, fake, failure, advance, monkeypatch):
    connect_tcp = anyio.connect_tcp

    async def connect_slowly(*args, **options):
        advance(11)
        return await connect_tcp(*args, **options)

    monkeypatch.setattr(anyio, "connect_tcp", connect_slowly)
    assert type(failure(by(clock.after(10), comment(github)))) is TryLater
    assert fake.requests == []


def test_a_deadline_that_passes_while_minting_stops_the_write(app, fake, failure, advance, monkeypatch):
    mint = fake._mint_token

    def mint_slowly(request):
        advance(11)
        return mint(request)

    monkeypatch.setattr(fake, "_mint_token", mint_slowly)
    assert type(failure(by(clock.after(10), comment(app)))) is TryLater
    assert [request.path for request in fake.writes] == ["/app/installations/70/access_tokens"]


def test_a_deadline_that_passes_before_a_redirect_stops_the_write(serve, connect, failure, advance):
    def redirect_slowly(request):
        advance(11)
        return Response(307, headers={"Location": "/moved"})

    server = serve(redirect_slowly)
    assert type(failure(by(clock.after(10), comment(connect(server.url))))) is TryLater
    assert len(server.requests) == 1

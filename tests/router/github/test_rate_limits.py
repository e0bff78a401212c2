import asyncio
from itertools import count

import pytest

from adapters import clock
from router.failures import TryLater
from router.github.api import auth
from signalbox.demo.serving import Response
from tests.support.fakes.faults import error
from tests.support.rig.world import REPO

SECONDARY = "You have exceeded a secondary rate limit."


def spent(seconds):
    return {"x_ratelimit_remaining": "0", "x_ratelimit_reset": str(int(clock.after(seconds).timestamp()))}


LIMITS = {
    "primary": (lambda: spent(900), 900),
    "primary, already reset by our clock": (lambda: spent(-30), 1),
    "primary, reset absurdly late": (lambda: spent(86_400), 3700),
    "retry-after": (lambda: {"retry_after": "17"}, 17),
    "retry-after before the reset": (lambda: {"retry_after": "17", **spent(900)}, 17),
    "secondary with quota left": (lambda: spent(900) | {"x_ratelimit_remaining": "4000"}, 60),
    "unreadable headers": (lambda: {"retry_after": "soon", **spent(0), "x_ratelimit_reset": "later"}, 60),
    "no header": (dict, 60),
}


@pytest.fixture
def wait_for(run, advance):
    """How long a call says to wait, with the clock stopped."""

    def wait_for(call):
        with pytest.raises(TryLater, match="rate limit") as caught:
            run(call)
        return caught.value.after

    return wait_for


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("limit", LIMITS)
def test_nothing_goes_out_until_a_limit_ends(github, fake, run, advance, wait_for, status, limit):
    headers, seconds = LIMITS[limit]
    fake.fail("POST", "/comments", error(status, SECONDARY if seconds == 60 else "Slow down", **headers()))
    assert wait_for(github.write("post", REPO, "/issues/1/comments", {"body": "Hello"})) == seconds
    advance(seconds - 0.5)
    assert wait_for(github.get(REPO)) == 0.5
    assert wait_for(github.write("post", REPO, "/issues/1/comments", {"body": "Hello"})) == 0.5
    assert len(fake.requests) == 1
    advance(0.5)
    assert run(github.get(REPO))["full_name"] == REPO


def test_a_bare_429_is_a_limit(github, fake, wait_for):
    fake.fail("GET", REPO, Response(429))
    assert wait_for(github.get(REPO)) == 60


def test_a_short_limit_does_not_cut_a_long_one_short(github, fake, run, wait_for):
    slow = fake.pause("GET", "/pulls")
    fake.fail("GET", "/pulls", error(429, SECONDARY, retry_after="5"))
    fake.fail("GET", f"{REPO}$", error(403, "API rate limit exceeded", **spent(900)))

    async def overlap():
        first = asyncio.create_task(github.list(REPO, "/pulls"))
        await asyncio.to_thread(slow.wait_until_reached)
        await asyncio.gather(github.get(REPO), return_exceptions=True)
        slow.release()
        await asyncio.gather(first, return_exceptions=True)

    run(overlap())
    assert wait_for(github.get(REPO)) == 900


def test_the_apps_own_limit_holds_though_every_jwt_differs(app, fake, wait_for, monkeypatch):
    encode, serials = auth.jwt.encode, count()
    monkeypatch.setattr(auth.jwt, "encode", lambda claims, *how: encode(claims | {"jti": str(next(serials))}, *how))
    fake.fail("GET", "/installation", error(429, SECONDARY, retry_after="30"))
    assert wait_for(app.get(REPO)) == wait_for(app.get(REPO)) == 30
    assert len(fake.requests) == 1


def test_a_limit_outlasts_the_token_that_met_it(app, fake, advance, wait_for):
    fake.fail("GET", f"{REPO}$", error(403, "API rate limit exceeded", **spent(3500)))
    wait_for(app.get(REPO))
    advance(3400)
    assert wait_for(app.get(REPO)) == 100
    assert [request.path for request in fake.requests].count(f"/repos/{REPO}") == 1


def test_a_limit_holds_one_installations_repositories_and_no_others(app, fake, run, wait_for):
    fake.fail("GET", f"{REPO}$", error(403, "API rate limit exceeded", **spent(900)))
    wait_for(app.get(REPO))
    fake.repository["full_name"] = "acme/web"
    assert wait_for(app.get("acme/web")) == 900
    fake.repository["full_name"] = "other/api"
    fake.fail("GET", "/installation", Response(200, {"id": 71}))
    fake.fail("POST", "/71/access_tokens", fake._mint_token(None))
    assert run(app.get("other/api"))["full_name"] == "other/api"


@pytest.mark.parametrize("status", [403, 422])
def test_writing_too_quickly_is_a_limit_and_no_refusal(github, fake, wait_for, status):
    errors = [{"code": "unprocessable", "field": "data", "message": "was submitted too quickly"}]
    fake.fail("POST", "/comments", Response(status, {"message": "Validation Failed", "errors": errors}))
    assert wait_for(github.write("post", REPO, "/issues/1/comments", {"body": "Hello"})) == 60


@pytest.mark.parametrize("status", [200, 403])
def test_graphqls_limit_holds_graphql_until_its_reset_and_nothing_else(github, fake, run, wait_for, status):
    headers = {name.replace("_", "-"): value for name, value in spent(900).items()}
    fake.fail("POST", "/graphql", Response(status, {"errors": [{"type": "RATE_LIMITED"}]}, headers))
    assert wait_for(github.query(REPO, "{ viewer { id } }")) == wait_for(github.query(REPO, "{ viewer { id } }")) == 900
    assert len(fake.requests) == 1
    assert run(github.get(REPO))["full_name"] == REPO


def test_a_limit_that_a_log_runs_into_holds_other_calls_too(github, fake, wait_for):
    fake.fail("GET", "/logs", error(403, "API rate limit exceeded", **spent(900)))
    assert wait_for(github.download(REPO, "/actions/jobs/1/logs")) == wait_for(github.get(REPO)) == 900
    assert len(fake.requests) == 1

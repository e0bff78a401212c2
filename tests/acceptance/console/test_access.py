"""Who gets into the console, on every route that it has."""

import os
import pty
import re
import subprocess
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import pytest
from fastapi.routing import APIRoute
from sqlalchemy import select

from adapters import clock
from router.console import api, pages, sign_in
from router.console.guard import COOKIE, MAX_BODY_BYTES
from signalbox.cli import main
from tests.support.rig.console import Api, client, make_token, refused, signed_in
from tests.support.rig.daemons import DaemonProcess
from tests.support.rig.processes import SIGNALBOX, Fork
from tickets.admin import tokens
from tickets.models.tables import Token
from tickets.queue import pause

pytestmark = pytest.mark.slow

PEOPLE = {"maintainer": {"github": "maintainer"}}


def every_route(router=None, prefix=""):
    for route in router.routes if router else (*api.routes.routes, *pages.routes.routes, *sign_in.routes.routes):
        if isinstance(route, APIRoute):
            path = re.sub(r"{\w+(:path)?}", "1", route.path if route.path.startswith(prefix) else prefix + route.path)
            yield from ((method, path) for method in route.methods if path != "/sign-in")
        else:
            yield from every_route(route.original_router, route.include_context.prefix)


ROUTES = [*every_route(), ("GET", "/metrics"), ("GET", "/no-such-page")]
ACTIONS = [path for method, path in ROUTES if method != "GET"]


def test_every_route_refuses_the_signed_out_and_other_sites_and_actions_need_the_csrf_token(world):
    world.start(people=PEOPLE).reach_change_gate()
    before = world.ticket()
    assert {"/api/v1/tickets/1/approve", "/api/v1/pause", "/api/v1/sign-out"} < set(ACTIONS)
    browser, csrf = signed_in(world, make_token(world))
    reader = Api(world, "maintainer", is_read_only=True).token
    body = {"digest": before["pending"]["digest"]}

    for method, path in ROUTES:
        for headers in ({}, {"authorization": "Bearer sbx_wrong"}, {"cookie": f"{COOKIE}={reader}"}):
            answer = client(world, **headers).request(method, path, content="{not json")
            is_page = not path.startswith(("/api/", "/metrics"))
            assert (answer.status_code, answer.headers.get("location")) == (
                (303, "/sign-in") if is_page else (401, None)
            )
        for elsewhere in (
            {"sec-fetch-site": "cross-site"},
            {"sec-fetch-site": "same-site", "origin": "http://127.0.0.1:1"},
            {"origin": "http://elsewhere.example"},
            {"origin": "null"},
        ):
            answer = browser.request(method, path, json=body, headers={"x-csrf-token": csrf} | elsewhere)
            assert answer.status_code == 403, (path, elsewhere)
    for path in ACTIONS:
        assert browser.post(path, json=body).status_code == 403
        assert browser.post(path, json=body, headers={"x-csrf-token": "0" * 64}).status_code == 403
        if path != "/api/v1/sign-out":
            assert client(world, authorization=f"Bearer {reader}").post(path, json=body).status_code == 403
    token = {"token": make_token(world)}
    assert client(world).post("/sign-in", data=token, headers={"sec-fetch-site": "cross-site"}).status_code == 403

    assert world.ticket() == before
    assert world.ledger.query(pause.current) is None
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert browser.get("/api/v1/status", headers=link).json()["you"] == "operator"
    ours = {"x-csrf-token": csrf, "origin": world.daemon.url}
    assert browser.post("/api/v1/tickets/1/stop", headers=ours).json()["state"] == "cancelled"


def test_every_answer_carries_a_strict_policy_health_stays_open_and_bodies_are_limited(live):
    answers = [client(live).get(path) for path in ("/sign-in", "/", "/api/v1/tickets", "/static/icon.svg")]

    for answer in answers:
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert [answer.status_code for answer in answers] == [200, 303, 401, 200]
    assert [client(live).get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert client(live).post("/sign-in", content=b"x" * (MAX_BODY_BYTES + 1)).status_code == 413
    bearer = {"authorization": f"Bearer {make_token(live)}"}
    for path, headers, megabytes, status in (
        ("pause", bearer, 2, 413),
        ("tickets/T-1/stop", bearer, 2, 413),
        ("tickets/T-1/reply", bearer, 35, 413),
        ("tickets", {}, 2, 401),
    ):
        with closing(HTTPConnection(live.daemon.url.removeprefix("http://"), timeout=60)) as connection:
            # The body never comes, so the answer cannot have waited for it.
            connection.request("POST", f"/api/v1/{path}", headers=headers | {"content-length": megabytes * 2**20})
            answer = connection.getresponse()
            assert (answer.status, b"files may hold 25 MB" in answer.read()) == (status, path.endswith("reply"))


def test_a_token_is_stored_hashed_and_access_ends_with_revoking_the_listing_the_expiry_or_a_sign_out(world):
    world.start(people=PEOPLE)
    secret = world.cli("token", "create", "laptop", "--person", "maintainer").stdout.strip()
    browser, _ = signed_in(world, f" {secret}\n")
    assert browser.get("/api/v1/status").json()["you"] == "maintainer"
    assert re.fullmatch(r"laptop: maintainer, last used \S+, 1 browser\n", world.cli("token", "list").stdout)
    # In another process, since closing the file here would release this process's SQLite locks.
    stored = subprocess.check_output(["cat", os.devnull, *(world.folder / ".signalbox").glob("ledger.db*")])
    for each in (secret, browser.cookies[COOKIE]):
        assert each.encode() not in stored + world.daemon.log_file.read_bytes()

    world.ledger.commit(tokens.revoke, "laptop")

    assert browser.get("/api/v1/status").status_code == 401
    assert client(world, authorization=f"Bearer {secret}").get("/api/v1/status").status_code == 401
    assert "unknown, used, expired or revoked" in client(world).post("/sign-in", data={"token": secret}).text
    assert 'did you mean "maintainer"' in world.cli("token", "create", "x", "--person", "maintaner").stderr

    person, brief = Api(world, "maintainer"), Api(world, days=1)
    browser, csrf = signed_in(world, make_token(world))
    cookie = f"{COOKIE}={browser.cookies[COOKIE]}"
    assert [each.get("status").status_code for each in (person, brief)] == [200, 200]

    browser.post("/api/v1/sign-out", headers={"x-csrf-token": csrf})
    world.ledger.commit(lambda db: setattr(tokens.find(db, brief.token, "token"), "expires_at", clock.now()))
    world.start(people=None)

    assert [refused(each.get("status"))[0] for each in (person, brief)] == [401, 401]
    assert client(world, cookie=cookie).get("/api/v1/status").status_code == 401


def test_the_operators_link_shows_only_on_a_terminal_and_works_once(live):
    piped = live.cli("sign-in")
    assert (piped.returncode, piped.stdout) == (1, "") and "only on a terminal" in piped.stderr
    assert not live.ledger.query(lambda db: db.scalars(select(Token)).all())

    screen, terminal = pty.openpty()
    subprocess.run([SIGNALBOX, "sign-in"], cwd=live.folder, stdout=terminal, check=True, timeout=100)
    secret = re.search(r"/sign-in#(\w+)", os.read(screen, 1000).decode())[1]
    for each in (screen, terminal):
        os.close(each)

    assert client(live, authorization=f"Bearer {secret}").get("/api/v1/status").status_code == 401
    answer = client(live, origin="https://" + live.daemon.url[7:]).post("/sign-in", data={"token": secret})
    assert {"httponly", "samesite=lax", "secure"} < set(answer.headers["set-cookie"].lower().split("; "))
    assert client(live).post("/sign-in", data={"token": secret}).status_code == 401


def print_to(path):
    os.dup2(os.open(path, os.O_WRONLY | os.O_NOCTTY), 1)
    main()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_serve_offers_a_link_on_a_terminal_and_never_in_its_log(world, is_terminal):
    world.configure(mode="observe")
    screen, output = pty.openpty() if is_terminal else os.pipe()
    launch = partial(Fork, run=partial(print_to, f"/proc/{os.getpid()}/fd/{output}"))
    daemon = DaemonProcess(world.folder, world.folder / "daemon.log", {}, launch)
    os.close(output)
    try:
        shown = os.read(screen, 1000) if is_terminal else b""
    finally:
        daemon.stop()
    shown, log = shown or os.read(screen, 1000), daemon.log_file.read_bytes()
    os.close(screen)

    assert (b"/sign-in#sbx_" in shown) is is_terminal
    assert b"sbx_" not in log

"""What each page holds, for whom, and at what cost. On both databases, and without a daemon."""

import re
from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import event

from adapters.images import prepare
from adapters.llm.messages import Reply, ToolCall, ToolResult
from router.console import pages
from router.console.errors import HANDLERS
from router.console.viewer import Viewer
from tests.support.builders import ledger as builders
from tests.support.builders import sample_team as sample
from tests.support.builders.screenshots import screenshot
from tickets.core import lifecycle, opening
from tickets.core.visibility import EVERYTHING, Visibility
from tickets.models.tables import Token
from tickets.runs import transcript
from tickets.runs.images import caption
from tickets.runs.quoting import quoted

pytestmark = pytest.mark.slow

TABS = ("", "/plan", "/change", "/commands", "/transcript")
LISTS = ("/", "/tickets", "/events", "/activity", "/memory", "/ask")


def reader(ledger, visibility=EVERYTHING, **rights):
    app = FastAPI(exception_handlers=HANDLERS)
    app.include_router(pages.routes)
    app.state.router = SimpleNamespace(
        ledger=ledger, policy=builders.LIVE, site="", repos={}, connection=None, slack_connection=None
    )
    viewer = Viewer(Token(name="test", **rights), "csrf", visibility)
    return TestClient(seen_by(app, viewer))


def seen_by(app, viewer):
    async def signed_in(scope, receive, send):
        await app(scope | {"state": {"viewer": viewer}}, receive, send)

    return signed_in


@pytest.fixture
def filled(ledger):
    ledger.commit(sample.fill)
    return ledger


def test_a_person_sees_only_their_audiences_and_a_reader_gets_no_buttons(filled):
    web = reader(filled, Visibility(frozenset({"github:acme/web"})), person="reviewer", is_read_only=True)
    operator = reader(filled)
    digest = re.search(r"/requests/\w+", operator.get("/tickets/T-50").text)[0]
    opening = re.search(r"/events/E-\d+", operator.get("/tickets/T-50").text)[0]

    for path in (*(f"/tickets/T-50{tab}" for tab in (*TABS, digest)), opening):
        assert (operator.get(path).status_code, web.get(path).status_code) == (200, 404), path
    assert web.get(f"/tickets/T-49{digest}").status_code == 404
    assert web.get("/tickets/T-49/transcript?run=1").status_code == 404
    for path in (*LISTS[:-1], "/tickets/T-49"):
        text = web.get(path).text
        assert "acme/web" in text and "acme/api" not in text and "acme/billing" not in text, path
        assert re.findall(r'data-post="(.*?)"', text) == ["sign-out"], path
        assert "acme/api" in operator.get(path).text or path == "/tickets/T-49"


def test_long_things_are_paged_and_bad_addresses_are_refused(filled):
    def grow(db):
        sample.propose(db, lifecycle.lock(db, 50), sample.DIFF + "".join(f"\n+row {n}" for n in range(9_000)))
        for number in range(60):
            call = ToolCall(id="c", name="shell", arguments=f'{{"command": "echo n{number}"}}')
            result = ToolResult(call_id="c", name="shell", text=f"{'a' * 9_000} middle {'z' * 9_000}\n[exit code 0]")
            transcript.append(db, transcript.lead_run(db, 50), Reply(text="\0", calls=(call,)), result)

    filled.commit(grow)
    get = reader(filled).get

    assert "Read the whole change" in get("/").text and "row 8999" not in get("/").text
    rows = [row for n in (1, 2, 3) for row in re.findall(r"row (\d+)<", get(f"/tickets/T-50/change?page={n}").text)]
    assert rows == [str(number) for number in range(9_000)]
    assert [get(f"/tickets/T-50/commands?page={n}").text.count('class="command"') for n in (1, 2, 3)] == [50, 13, 0]
    assert [get(f"/tickets/T-50/transcript?page={n}").text.count('class="step ') for n in (1, 4)] == [50, 0]
    commands = get("/tickets/T-50/commands").text
    assert " middle " not in commands
    assert " middle " in get(re.search(r'href="([^"]*step=\d+)"', commands)[1]).text
    older = re.search(r'rel="next" href="(.*?)"', get("/events").text)[1]
    listed = [int(each) for path in ("/events", older) for each in re.findall(r'data-key="E-(\d+)', get(path).text)]
    assert listed == list(range(listed[0], listed[0] - 100, -1))
    assert get("/tickets?q=%25").text.count("data-item") == 0
    for path in ("/?page=0", "/tickets?state=odd", f"/tickets/T-{10**30}", "/activity?days=0", "/events/E-x"):
        assert get(path).status_code == 422, path
    for path in ("/?page=99", "/tickets?q=%00", "/events?q=%00", f"/events?q=E-{10**30}", "/memory?q=%00"):
        assert get(path).status_code == 200, path


def test_edits_read_as_text_and_an_image_is_shown_under_its_own_author(ledger):
    image = prepare('<b>".png', screenshot())
    edits = ToolCall(id="c", name="edit_file", arguments='{"edits": [{"old": "one\\ntwo", "new": ""}], "path": "a.py"}')

    def work(db):
        ticket = lifecycle.lock(db, builders.open_ticket(db))
        words = f"{quoted('message', 'See above.', author='maintainer')}\n{caption(image, 'visitor')}"
        opening.deliver(db, ticket, words, wakes=True, images=[image])
        result = ToolResult(call_id="c", name="read_file", text="", images=(image,))
        transcript.append(db, transcript.lead_run(db, ticket.id), Reply(text="", calls=(edits,)), result)

    ledger.commit(work)
    story, steps = (reader(ledger).get(f"/tickets/T-1{tab}").text for tab in ("", "/transcript"))

    shown = f'<img src="/api/v1/tickets/T-1/images/{image.sha256}" alt="&lt;b&gt;&#34;.png'
    assert f'{shown}, from visitor"' in story and f'{shown}"' in steps
    assert '"gist">a.py, 1 edit<' in steps and "<pre>one\ntwo</pre>" in steps


def test_the_fingerprint_is_cheap_and_moves_with_the_ledger(filled):
    get, statements = reader(filled).get, []
    before = get("/pulse").text
    event.listen(filled.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    assert get("/pulse").text == before and sum(each.startswith("SELECT") for each in statements) == 2

    result = ToolResult(call_id="c", name="shell", text="")
    filled.commit(lambda db: transcript.append(db, transcript.lead_run(db, 44), result))  # a running ticket's

    assert get("/pulse").text != before

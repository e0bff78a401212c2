"""The model is far too small to do a task. This proves the wire format, and that a hopeless model stops cleanly."""

import json
import re
import time
from contextlib import closing

import httpx
import pytest
from sqlalchemy import select

from signalbox.demo.serving import JsonServer, Response
from tests.support.rig.model_server import MODEL, model_server
from tests.support.rig.waiting import until
from tickets.models.tables import ModelCall
from tickets.reports import json_output

STEPS, OUTPUT_TOKENS = 2, 64


@pytest.fixture
def relay(tmp_path):
    """Passes requests on to the real server, and keeps its answers."""
    answers = []
    with model_server(tmp_path / "model-server.log") as url:

        def forward(request):
            answer = httpx.post(url + request.path, json=request.body, timeout=300, trust_env=False)
            answers.append(answer)
            return Response(answer.status_code, answer.content, {"Content-Type": answer.headers["content-type"]})

        with closing(JsonServer(forward)) as server:
            yield server.url, answers


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_ticket_ends_cleanly_with_a_real_model(relay, world):
    url, answers = relay
    model = {"provider": "openai-compatible", "name": MODEL, "base_url": url, "max_output_tokens": OUTPUT_TOKENS}
    world.start(models={"default": model}, budgets={"ticket": {"steps": STEPS}})
    started = time.monotonic()
    world.github.open_issue("maintainer", "The greeting is misspelt", "@signalbox please fix the greeting")
    until(lambda: [each for each in world.tickets if each["state"] in ("done", "parked")], "the ticket to end", 500)
    world.settle()
    ticket = world.ledger.query(json_output.full_report, 1, with_transcript=True)
    print(f"{time.monotonic() - started:.1f} seconds", json.dumps([ticket, world.github.posts()], indent=1))

    assert world.state()[0] == "done" or world.state() == ("parked", "budget")
    assert world.github.posts()
    assert world.branches == []
    assert world.daemon.logged("turn.failed") == []
    assert 1 <= len(answers) <= STEPS
    assert world.daemon.logged("model.not_streaming") == []
    last_chunks = [json.loads(re.findall(r"^data: (\{.*)", answer.text, re.MULTILINE)[-1]) for answer in answers]
    counted = [(chunk["usage"]["prompt_tokens"], chunk["usage"]["completion_tokens"]) for chunk in last_chunks]
    rows = select(ModelCall.input_tokens, ModelCall.output_tokens).order_by(ModelCall.id)
    assert world.ledger.query(lambda db: [tuple(row) for row in db.execute(rows)]) == counted
    assert all(read > 0 and 0 < written <= OUTPUT_TOKENS for read, written in counted)

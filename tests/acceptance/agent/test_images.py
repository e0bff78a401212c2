import pytest

from adapters.llm import images
from adapters.llm.images import ImageFailure
from signalbox.config.model import load_config
from signalbox.config.secrets_file import SecretsFile
from signalbox.demo.script import calls
from signalbox.demo.serving import Response
from tests.support.builders.skills import audited, listed, results_of
from tests.support.fakes.faults import DROP, Pause
from tests.support.fakes.images import BASE64, KEY, PNG, FakeImageModel, answer, painter
from tests.support.fakes.model import fails
from tickets.models.tables import ModelCall

__all__ = ["painter"]


@pytest.fixture
def elsewhere():
    other = FakeImageModel()
    yield other
    other.server.close()


def test_a_picture_is_saved_charged_and_capped(world, painter):
    painter.steps.extend([DROP, answer(b64_json=BASE64)])
    world.start(skills={"images": painter.table | {"per_ticket": 2}})
    draw = calls("generate_image", prompt=f"A fox {KEY}", path="$SCRATCH/out/fox.jpg", size="512x512")
    again = [calls("generate_image", prompt=each, path="$SCRATCH/b.png") for each in ("A hen", "An owl")]
    in_checkout = calls("generate_image", prompt="A cat", path="cat.png")
    misplaced, dead, saved, capped = results_of(world, in_checkout, again[0], draw, again[1])

    assert "Give a file in $SCRATCH" in misplaced and "connection failed" in dead and "its 2 image requests" in capped
    assert "$SCRATCH/out/fox.png" in saved and (world.workspace / "scratch/out/fox.png").read_bytes() == PNG
    _, sent = painter.requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/images/generations", f"Bearer {KEY}")
    asked = {"model": "painter", "prompt": "A fox [redacted]", "n": 1, "size": "512x512", "response_format": "b64_json"}
    assert sent.body == asked
    (used,) = world.ledger.query(lambda db: db.query(ModelCall).filter_by(purpose="image").all())
    assert (used.model, used.input_tokens, used.output_tokens) == ("painter", 11, 700)
    assert len(audited(world, "image.requested")) == 2 and "image" in listed(world)
    assert KEY not in str(world.model.requests)
    assert "PAINTER_KEY" in SecretsFile(load_config(world.folder / "signalbox.toml")).variables


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (fails(500, f"Overloaded, {KEY}"), r"HTTP 500: Overloaded, \[redacted\]"),
        (fails(429, "Slow down"), "HTTP 429: Slow down"),
        (fails(401, "Incorrect key painter-ke***"), "key was refused; check PAINTER_KEY$"),
        (Response(200, b"<html>"), "holds no image"),
        (Response(200, {"data": []}), "holds no image"),
        (answer(), "holds no image"),
        (answer(b64_json="a"), "could not be read"),
        (answer(b64_json="PHN2Zy8+"), "not a PNG"),
        (answer(b64_json=BASE64 * 100), "larger than 2,000 bytes"),
    ],
)
def test_a_failure_is_named_and_not_retried(painter, monkeypatch, step, cause):
    monkeypatch.setattr(images, "MAX_ANSWER_BYTES", 2_000)
    with pytest.raises(ImageFailure, match=cause):
        painter.paint(step)
    assert len(painter.requests) == 1


def test_a_silent_endpoint_is_given_up_on(painter):
    with pytest.raises(ImageFailure, match="did not answer"):
        painter.paint(pause := Pause(), timeout_seconds=0.2)
    pause.release()


def test_a_link_is_followed_only_on_the_endpoints_own_host(painter, elsewhere):
    assert painter.paint(answer(url=f"data:image/png;base64,{BASE64}")).content == PNG
    assert painter.paint(answer(url=f"{painter.server.url}/a.png"), Response(200, PNG)).content == PNG
    away = Response(307, headers={"Location": elsewhere.server.url})
    for steps in ([answer(url=elsewhere.server.url)], [answer(url="/a.png"), away], [away]):
        with pytest.raises(ImageFailure, match=r"another host|HTTP 307"):
            painter.paint(*steps)
    assert elsewhere.requests == []


def test_openais_key_goes_to_no_other_endpoint_and_its_models_get_only_what_they_take(painter, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key-0123456789")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-0123456789")
    painter.paint(answer(b64_json=BASE64), api_key_env=None, name="gpt-image-1", headers={"X-Team": "payments"})
    (sent,) = painter.requests
    assert sent.headers["x-team"] == "payments"
    assert "0123456789" not in str(sent.headers) and "response_format" not in sent.body

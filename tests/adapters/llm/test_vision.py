"""Images on each provider's wire, and what happens when a provider will not have them."""

import base64
import json
from io import BytesIO

import pytest
from anthropic.types.beta import BetaImageBlockParam, BetaToolResultBlockParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import EasyInputMessageParam
from openai.types.responses.response_input_param import FunctionCallOutput
from PIL import Image as pillow

from adapters.images import prepare
from adapters.llm import vision
from adapters.llm.messages import AppendOnlyMessages, Input, ModelFailure, Reply, ToolCall, ToolResult
from signalbox.demo.script import says
from signalbox.demo.serving import Response
from tests.adapters.llm.conversation import conforms, saying
from tests.support.fakes import anthropic
from tests.support.fakes.model import fails, images_in, text_of
from tests.support.fakes.providers import chat_reply, responses_reply


def picture(colour):
    pillow.new("RGB", (300, 200), colour).save(file := BytesIO(), "PNG")
    return prepare(f"{colour}.png", file.getvalue())


RED, GREEN, BLUE = map(picture, ("red", "green", "blue"))
HISTORY = [
    Input(text="It looks like this.", images=(RED,)),
    Reply(calls=tuple(ToolCall(id=name, name="read_file", arguments="{}") for name in "ab")),
    ToolResult(call_id="a", name="read_file", text='The "page"\nnow.', images=(GREEN,)),
    ToolResult(call_id="b", name="read_file", text="No image."),
    Input(text="And this.", images=(BLUE,)),
]


def encoded(image):
    return base64.b64encode(image.data).decode()


@pytest.fixture
def shown(talk):
    talk.history = list(HISTORY)
    return talk


@pytest.mark.parametrize("provider", ["openai", "openai-compatible", "openrouter", "ollama"])
def test_chat_completions_gets_a_result_s_images_after_the_last_result(shown, endpoint, provider):
    shown.use(provider)
    shown.finish()
    _, _, _, first, _, moved, last = messages = endpoint.sent["messages"]
    assert images_in(endpoint.sent) == [RED.data, GREEN.data, BLUE.data]
    assert first["content"] == 'The "page"\nnow.' and "read_file (a)" in text_of(moved) and text_of(last) == "And this."
    assert moved["content"][1]["image_url"] == {"url": f"data:image/png;base64,{encoded(GREEN)}"}
    assert provider == "openrouter" or conforms(messages, list[ChatCompletionMessageParam])  # it adds cache_control


def test_responses_gets_a_result_s_images_in_the_result(shown, endpoint):
    shown.use("openai-responses")
    shown.finish()
    asked, _, _, result, _, _ = endpoint.sent["input"][-6:]
    assert conforms([asked, result], list[EasyInputMessageParam | FunctionCallOutput])
    assert result["output"][0]["text"] == 'The "page"\nnow.'
    urls = [asked["content"][1]["image_url"], result["output"][1]["image_url"]]
    assert urls == [f"data:image/png;base64,{encoded(image)}" for image in (RED, GREEN)]


@pytest.mark.parametrize("failed", [False, True])
def test_anthropic_gets_a_result_s_images_in_the_result(shown, endpoint, failed):
    shown.use("anthropic")
    shown.history[2] = HISTORY[2].model_copy(update={"failed": failed})
    shown.finish()
    (_, image), _, (result, *_) = (message["content"] for message in endpoint.sent["messages"])
    assert conforms([image, result], list[BetaImageBlockParam | BetaToolResultBlockParam])
    assert (result["content"][0]["text"], result["is_error"]) == ("Error: " * failed + 'The "page"\nnow.', failed)
    sources = [image["source"], result["content"][1]["source"]]
    assert sources == [{"type": "base64", "media_type": "image/png", "data": encoded(each)} for each in (RED, GREEN)]


@pytest.mark.parametrize("provider", ["openai-compatible", "openai-responses", "anthropic"])
def test_a_prompt_with_images_starts_with_the_last_one(talk, endpoint, provider):
    talk.use(provider)
    endpoint.will(saying(provider), saying(provider))
    completions = talk.complete_each(HISTORY[:4], [*HISTORY[:4], Reply(text="I see."), HISTORY[4]])
    earlier, later = (each.body.get("messages") or each.body["input"] for each in endpoint.requests)
    assert later[: len(earlier)] == earlier and not any(each.missed_images for each in completions)


def test_an_estimate_counts_the_images_that_were_sent(shown):
    counts = []
    for sees in (True, False):
        shown.use("openai-compatible", vision=sees)
        shown.endpoint.will(chat_reply(says("Done."), usage=None))
        counts.append(shown.complete().usage.input_tokens)
    assert counts[0] - counts[1] == 3 * RED.tokens


@pytest.mark.parametrize(
    ("settings", "is_sent"),
    [({"vision": False}, False), ({"name": "gpt-oss:20b"}, False), ({"name": "gpt-oss:20b", "vision": True}, True)],
)
def test_a_blind_model_gets_a_note_in_plain_text(shown, endpoint, settings, is_sent):
    shown.use("ollama", **settings)
    endpoint.will(says("Done."))
    completion = shown.complete()
    assert (len(completion.missed_images), completion.is_blind) == ((0, False) if is_sent else (3, True))
    assert json.dumps(endpoint.sent).count(vision.BLIND) == 3 - len(images_in(endpoint.sent)) == (0 if is_sent else 3)
    assert is_sent or all(isinstance(each["content"], str | None) for each in endpoint.sent["messages"])


@pytest.mark.parametrize(
    "refusal",
    [
        fails(400, "Invalid content type. image_url is only supported by certain models."),
        fails(400, "Failed to deserialize the JSON body: messages[1]: unknown variant `image_url`, expected `text`"),
        fails(404, "No endpoints found that support image input"),
        fails(400, "Qwen/Qwen3-8B is not a multimodal model"),
        fails(400, "At most 0 image(s) may be provided in one prompt."),
        fails(400, "this model does not support image input"),
        fails(500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
    ],
)
def test_a_model_that_refuses_images_is_blind_from_then_on(talk, endpoint, refusal):
    endpoint.will(refusal, says("Done."), says("Done."), says("Done."))
    growing = AppendOnlyMessages()
    growing += HISTORY[:1]
    completions = talk.complete_each(growing, HISTORY, [Input(text="No image.")])
    assert [len(each.missed_images) for each in completions] == [1, 3, 0] and completions[0].is_blind
    assert [len(images_in(each.body)) for each in endpoint.requests] == [1, 0, 0, 0]
    assert vision.BLIND in json.dumps(endpoint.requests[1].body) and talk.lost == []


@pytest.mark.parametrize(
    ("words", "is_refused", "kept", "requests"),
    [
        ("You uploaded an unsupported image.", lambda sent: GREEN.data in sent, [RED, BLUE], 3),
        ("Could not process image", lambda sent: {RED.data, GREEN.data} & set(sent), [], 5),
        ("At most 1 image(s) may be provided in one prompt.", lambda sent: len(sent) > 1, [BLUE], 3),
        ("Request contains an invalid argument.", lambda sent: RED.data in sent, [], 3),
    ],
    ids=["one", "two", "too many", "no reason"],
)
def test_what_a_provider_rejects_is_left_out_and_later_images_are_sent(
    talk, endpoint, words, is_refused, kept, requests
):
    endpoint.will(*[lambda body: fails(400, words) if is_refused(images_in(body)) else says("Done.")] * (requests + 2))
    new = picture("black")
    first, again, later = talk.complete_each(HISTORY, HISTORY, [Input(text="Now this.", images=(new,))])
    missed = {each.sha256 for each in (RED, GREEN, BLUE) if each not in kept}
    assert (first.missed_images, again.missed_images, later.missed_images) == (missed, missed, set())
    assert not first.is_blind
    sent = [images_in(each.body) for each in endpoint.requests[requests - 1 :]]
    assert sent == [[each.data for each in kept]] * 2 + [[new.data]]


@pytest.mark.parametrize("provider", ["anthropic", "openai-responses"])
def test_an_image_that_is_rejected_is_left_out_of_the_other_apis_too(talk, endpoint, provider):
    talk.use(provider, vision=True)
    failed = responses_reply().body | {"status": "failed", "error": {"code": "invalid_image", "message": "Bad image."}}
    rejection = anthropic.error("invalid_request_error", "Could not process image")
    refusals = [Response(400, rejection)] if provider == "anthropic" else [Response(200, failed)] * 2
    endpoint.will(*refusals, saying(provider))
    assert talk.complete_each(HISTORY[:1])[0].missed_images
    assert vision.REFUSED in json.dumps(endpoint.sent) and encoded(RED) not in json.dumps(endpoint.sent)


def test_a_request_s_own_image_outlasts_its_thread_s_and_an_earlier_turn_s(talk, endpoint):
    endpoint.will(*[lambda body: fails(400, "At most 1 image(s)") if images_in(body)[1:] else says("Done.")] * 4)
    request, thread = Input(text="Fix this.", images=(GREEN, picture("black"))), Input(text="Above.", images=(BLUE,))
    talk.complete_each([HISTORY[0], Reply(text="I see."), request, thread])
    assert images_in(endpoint.sent) == [GREEN.data]


@pytest.mark.parametrize(("failures", "sent"), [(1, [1, 1, 1]), (2, [1, 1, 0, 0])])
def test_a_500_costs_an_image_only_if_it_comes_again(talk, endpoint, failures, sent):
    endpoint.will(*[fails(500, "Internal error while processing image, please retry")] * failures, *[says("Done.")] * 2)
    talk.complete_each(HISTORY[:1], HISTORY[:1])
    assert [len(images_in(each.body)) for each in endpoint.requests] == sent


def test_a_refused_image_is_offered_again_later(talk, endpoint, monkeypatch):
    monkeypatch.setattr("adapters.llm.provider._REFUSED_SECONDS", 0)
    endpoint.will(fails(400, "Could not process image"), says("Done."), says("Done."))
    assert [each.missed_images for each in talk.complete_each(HISTORY[:1], HISTORY[:1])] == [{RED.sha256}, set()]


@pytest.mark.parametrize(("status", "requests"), [(400, 4), (401, 1), (429, 1), (503, 1)])
def test_a_failure_with_another_cause_costs_no_image(talk, endpoint, status, requests):
    endpoint.will(*[fails(status, "Their words")] * requests, says("Done."))
    failed, completion = talk.complete_each(HISTORY, HISTORY)
    assert isinstance(failed, ModelFailure) and not completion.missed_images
    assert len(images_in(endpoint.sent)) == 3

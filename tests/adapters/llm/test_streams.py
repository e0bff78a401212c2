"""Streams that break off, go silent, come in odd pieces, or do not come at all."""

import asyncio
import json

import pytest
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.settings import ModelSettings as RequestSettings

from adapters.llm import provider as provider_module
from adapters.llm.connection import Connection
from adapters.llm.exchange import _allowed_silence
from adapters.llm.lazy import LazyModel
from adapters.llm.messages import Input, ModelFailure, Overflow, Unanswered
from adapters.llm.settings import ModelSettings
from signalbox.demo.script import chunks, completion, event_stream, says
from signalbox.demo.serving import Response
from tests.adapters.llm.conversation import TOOLS, saying
from tests.support.fakes import anthropic
from tests.support.fakes.model import fails
from tests.support.fakes.providers import chat_reply, output_text, responses_events, responses_reply

APIS = ["openai-compatible", "openai-responses", "anthropic"]
TEXT = "word " * 400
EVENTS = {"Content-Type": "text/event-stream"}
USAGE = {"prompt_tokens": 101, "completion_tokens": 7}


def halves(provider):
    """A stream's bytes up to the end of its text, and the rest."""
    if provider == "openai-compatible":
        events = chunks(completion(says(TEXT), {"model": "some-model"}))
        return event_stream(*events[:-2]).body, event_stream(*events[-2:], "[DONE]").body
    is_anthropic = provider == "anthropic"
    whole = responses_reply(output_text(TEXT)).body
    events = anthropic.events([anthropic.text(TEXT)]) if is_anthropic else responses_events(whole)
    return anthropic.stream(events[:-2]).body, anthropic.stream(events[-2:]).body


def error_event(provider):
    if provider == "anthropic":
        return anthropic.stream([anthropic.error("overloaded_error", "Their words")]).body
    if provider == "openai-responses":
        return anthropic.stream([{"type": "error", "code": "server_error", "message": "Their words"}]).body
    return event_stream({"error": {"code": 400, "message": "Their words"}}).body


def ping(provider):
    return anthropic.stream([{"type": "ping"}]).body if provider == "anthropic" else b": keep-alive\n\n"


def deltas(*each, finish_reason="stop", **last):
    events = [{"choices": [{"delta": delta}]} for delta in each]
    return event_stream(*events, {"choices": [{"finish_reason": finish_reason, **last}]}, "[DONE]")


def fragment(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("reset", "connection failed"), ("end", "ended"), ("error", "Their words"), ("silence", "nothing for 1 seconds")],
)
@pytest.mark.parametrize("provider", APIS)
def test_a_stream_that_breaks_off_is_counted_and_tried_again(talk, endpoint, provider, ending, cause):
    def body():
        yield halves(provider)[0]
        if ending == "error":
            yield error_event(provider)
        if ending == "silence":
            endpoint.closing.wait()

    talk.use(provider, silence_seconds=1 if ending == "silence" else 60)
    length = {"Content-Length": "999999"} if ending == "reset" else {}
    earlier = [talk.history] if ending == "end" else []  # or it could be a server that cannot stream
    endpoint.will(*[saying(provider)] * len(earlier), Response(200, body(), EVENTS | length))
    failed = talk.complete_each(*earlier, talk.history)[-1]
    assert cause in str(failed) and failed.is_transient
    (lost,) = talk.lost
    assert lost.output_tokens == len(TEXT) // 4
    if provider == "anthropic":
        assert (lost.input_tokens, lost.cached_tokens) == (101, 70)
    else:
        assert lost.input_tokens == pytest.approx(len(json.dumps(endpoint.sent)) / 4, rel=0.25)


def test_an_error_in_a_stream_keeps_its_meaning_and_its_usage(talk):
    error = {"code": 400, "message": "prompt is too long"}
    with pytest.raises(Overflow):
        talk.step(event_stream({"choices": [{"delta": {}, "error": error}], "usage": USAGE}))
    assert [(each.input_tokens, each.output_tokens) for each in talk.lost] == [(101, 7)]


@pytest.mark.parametrize("provider", APIS)
def test_pings_are_not_silence(talk, endpoint, provider):
    def body():
        start, rest = halves(provider)
        yield start
        for _ in range(60):
            endpoint.closing.wait(0.02)
            yield ping(provider)
        yield rest

    talk.use(provider, silence_seconds=1)
    assert talk.step(Response(200, body(), EVENTS)).text == TEXT.strip()


def test_endless_pings_end_at_the_time_out(talk, endpoint):
    def body():
        while not endpoint.closing.wait(0.01):
            yield ping("openrouter")

    talk.use("openrouter", timeout_seconds=0.3)
    endpoint.will(Response(200, body(), EVENTS))
    with pytest.raises(Unanswered, match=r"did not answer in 0\.3 seconds"):
        talk.complete()


def test_the_wait_for_a_stream_to_start_is_silence_too(talk, endpoint):
    talk.use("openai-compatible", silence_seconds=0.2)
    endpoint.will(lambda body: endpoint.closing.wait() and None)
    with pytest.raises(Unanswered, match=r"nothing for 0\.2 seconds \(silence_seconds\)"):
        talk.complete()


def test_silence_is_timed_between_events_for_any_other_client(talk, monkeypatch):
    async def stalls(messages, info):
        yield TEXT
        await asyncio.Event().wait()

    connection = Connection(FunctionModel(stream_function=stalls), RequestSettings(), lambda: asyncio.sleep(0))
    monkeypatch.setattr(provider_module, "connect", lambda settings: connection)
    talk.use("openai-compatible", silence_seconds=0.2)
    with pytest.raises(Unanswered, match=r"nothing for 0\.2 seconds"):
        talk.complete()


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [({}, 300), ({"timeout_seconds": 1800}, 1800), ({"timeout_seconds": 1800, "silence_seconds": 300}, 300)],
)
def test_a_raised_time_out_also_allows_a_longer_silence(settings, seconds):
    assert _allowed_silence(ModelSettings(provider="ollama", name="qwen3", **settings)) == seconds


@pytest.mark.parametrize(
    "fragments",
    [
        [fragment('{"a"', "x", index=0), fragment("{", "y", index=1), fragment(":1}", index=0), fragment("}", index=1)],
        [fragment('{"a"', "x", id="1"), fragment(":1}"), fragment("", "y", id="2"), fragment("{}")],
        [fragment('{"a"', "x", id="1"), fragment("{", "y", id="2"), fragment(":1}", id="1"), fragment("}", id="2")],
        [fragment('{"a":1}', "x", index=0, id="1"), fragment("", "y", index=0, id="2")],
        [fragment('{"a":1}', "x", index=0, id=""), fragment("{}", "y", index=0, id="")],
        [fragment({"a": 1}, "x"), fragment({}, "y")],
        [fragment('{"a"', "x", index=0, id="1"), fragment(":1}", "x", index=0, id="1"), fragment(None, "y", index=1)],
        [fragment("{}", "x", index=1), fragment('{"a":1}', "", index=1, id=""), fragment("{}", "y", index=2)],
    ],
    ids=[
        "interleaved",
        "no index",
        "by id",
        "one index",
        "one index, no id",
        "objects",
        "repeated name",
        "empty first",
    ],
)
def test_calls_are_put_together_however_they_are_cut(talk, fragments):
    made = talk.step(deltas(*fragments)).calls
    assert [(each.name, json.loads(each.arguments), each.fault) for each in made] == [
        ("x", {"a": 1}, None),
        ("y", {}, None),
    ]
    talk.finish()


@pytest.mark.parametrize(
    "stream",
    [
        deltas({"content": "Hi\u2028."}, usage=USAGE),
        event_stream(
            {"id": "", "object": "", "model": "", "created": 0, "choices": []},
            {"choices": [{"delta": {"content": "Hi\u2028"}}], "usage": USAGE | {"completion_tokens": 6}},
            {"choices": [{"delta": {"content": "."}, "finish_reason": "stop"}], "usage": USAGE},
        ),
        event_stream({"choices": [{"message": says("Hi\u2028."), "finish_reason": "stop"}], "usage": USAGE}),
        deltas({"content": [{"type": "text", "text": "Hi"}]}, {"content": "\u2028."}, usage=USAGE),
        deltas({"content": "Hm.\n</th"}, {"content": "ink>\nHi\u2028."}, usage=USAGE),
    ],
    ids=["usage in the choice", "running totals, no DONE", "one message", "lists of parts", "a split think tag"],
)
def test_odd_streams_give_their_text_and_usage(talk, stream):
    unescaped = stream.body.replace(b"\\u2028", "\u2028".encode())
    assert talk.step(Response(200, unescaped, EVENTS)).text == "Hi\u2028."
    assert (talk.usage.input_tokens, talk.usage.output_tokens) == (101, 7)


def test_pieces_of_signed_reasoning_go_back_as_one_block(talk, endpoint):
    talk.use("openrouter")
    block = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    pieces = [block | {"text": "First, ", "signature": ""}, block | {"text": "look."}, block | {"signature": "c2ln"}]
    talk.step(deltas(*({"reasoning_details": [piece]} for piece in pieces), fragment("{}", "shell", index=0, id="1")))
    talk.finish()
    (sent,) = endpoint.sent_as("assistant")[0]["reasoning_details"]
    assert (sent["text"], sent["signature"]) == ("First, look.", "c2ln")


def test_a_special_token_that_the_model_copies_from_its_prompt_comes_back_whole(talk):
    talk.use("ollama")
    talk.history = [Input(text="Add `<|im_end|>` to it.")]
    assert talk.step(lambda body: says(body["messages"][-1]["content"])).text == "Add `<|im_end|>` to it."


def test_a_chat_server_that_ignores_stream_is_asked_once(talk, endpoint):
    endpoint.streams = False
    assert talk.step(chat_reply(says("Hi."), usage=USAGE)).text == "Hi."
    assert (talk.usage.input_tokens, talk.lost) == (101, [])


@pytest.mark.parametrize(
    ("provider", "first", "is_charged"),
    [
        ("openai-compatible", fails(400, "Unknown parameter: 'stream_options'."), False),
        ("openai-compatible", Response(422, {"detail": [{"loc": ["body", "stream_options"]}]}), False),
        ("openai-compatible", fails(400, "Only stream=false is supported"), False),
        ("openai-compatible", fails(501, "Not Implemented"), False),
        ("openai-compatible", Response(200, b'{"choices": []}\n{"choices": []}\n'), True),
        ("openai-compatible", event_stream({"choices": [{"delta": {"content": "Hi."}}]}), True),
        ("openai-responses", fails(400, "Your organization must be verified to stream this model."), False),
        ("openai-compatible", deltas({"content": "Half"}, finish_reason=None), True),
        ("openai-compatible", Response(200, deltas({"content": "Hi."}).body, {"Content-Type": "text/plain"}), True),
        ("openai-responses", Response(200, json.dumps(responses_reply(output_text("Hi.")).body).encode()), True),
        ("anthropic", anthropic.replies(anthropic.text("Hi."))({}), True),
    ],
)
def test_a_server_that_cannot_stream_is_asked_for_whole_replies(talk, endpoint, provider, first, is_charged):
    talk.use(provider, max_output_tokens=1000)
    endpoint.will(first, saying(provider), saying(provider))
    assert [each.reply.text for each in talk.complete_each(talk.history, talk.history)] == ["Done."] * 2
    assert [bool(each.body.get("stream")) for each in endpoint.requests] == [True, False, False]
    assert "stream_options" not in endpoint.sent and len(talk.lost) == is_charged


def streamed(endpoint):
    return [bool(each.body.get("stream")) for each in endpoint.requests]


def test_one_500_does_not_end_streams_and_a_second_does(talk, endpoint):
    endpoint.will(*[fails(500, "Cannot use tools with stream"), says("Done.")] * 2, says("Done."))
    assert [each.reply.text for each in talk.complete_each(*[talk.history] * 3)] == ["Done."] * 3
    assert streamed(endpoint) == [True, False, True, False, False]


def test_a_failure_is_blamed_on_the_stream_only_until_one_like_it_has_worked(talk, endpoint):
    async def complete_with(*offers):
        model = LazyModel(talk.settings)
        try:
            return [await model.complete("You help.", talk.history, tools) for tools in offers]
        finally:
            await model.close()

    endpoint.will(says("Hi."), fails(400, "Streaming is not available with tools"), says("Done."))
    assert asyncio.run(complete_with([], TOOLS))[-1].reply.text == "Done."
    endpoint.will(says("Hi."), fails(400, "Their words"))
    with pytest.raises(ModelFailure, match="Their words"):
        asyncio.run(complete_with(TOOLS, TOOLS))
    assert streamed(endpoint) == [True, True, False, True, True]


def test_a_server_that_only_streams_is_tried_again_after_a_passing_failure(talk, endpoint):
    endpoint.will(fails(500, "Their words"), fails(400, "stream must be true"))
    (failed,) = talk.complete_each(talk.history)
    assert failed.is_transient and "Their words" in str(failed)


def test_a_failure_that_only_mentions_a_stream_is_no_refusal_of_streams(talk):
    with pytest.raises(ModelFailure, match="HTTP 502"):
        talk.step(fails(502, "upstream stream error: connection reset"))

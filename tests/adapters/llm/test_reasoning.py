import json

import pytest

from adapters.llm.messages import Reply
from tests.adapters.llm.conversation import NAMES
from tests.support.fakes import anthropic
from tests.support.fakes.providers import call, calling, function_call, responses_reply

SIGNED = {"google": {"thought_signature": "private-signature"}}
DETAILS = [
    {
        "type": "reasoning.text",
        "text": "private thought",
        "signature": "private-signature",
        "format": "anthropic-claude-v1",
        "index": 0,
    },
    {"type": "reasoning.encrypted", "data": "private-data", "id": "rs_1", "format": "anthropic-claude-v1", "index": 1},
]
BLOCKS = [
    anthropic.thinking("private thought", "private-signature"),
    {"type": "redacted_thinking", "data": "private-data"},
    anthropic.text("Looking."),
    anthropic.tool_use("shell", {"command": "ls"}),
]
REASONING_ITEM = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "private-data"}
KIMI_CALL = calling(call(call_id="functions.shell:0"), reasoning_content="private thought")


@pytest.mark.parametrize("thought", ["First, look.", ""])
@pytest.mark.parametrize(
    ("provider", "name"),
    [("deepseek", "deepseek-reasoner"), ("deepseek", "deepseek-chat"), ("openai-compatible", "kimi-k2.5")],
)
def test_reasoning_content_goes_back_in_every_later_request(talk, endpoint, provider, name, thought):
    talk.use(provider, name=name)
    talk.step(calling(reasoning_content=thought))
    talk.step(calling(reasoning_content="Then, again."))
    talk.finish()
    sent = [(message["reasoning_content"], message["content"]) for message in endpoint.sent_as("assistant")]
    assert sent == [(thought, None), ("Then, again.", None)]


def test_ollama_s_reasoning_goes_back_in_its_own_field(talk, endpoint):
    talk.use("ollama")
    assert talk.step(calling(reasoning="First, look.")).text == ""
    talk.finish()
    assert endpoint.sent_as("assistant")[0]["reasoning"] == "First, look."


def test_openrouter_s_reasoning_details_go_back_unchanged(talk, endpoint):
    talk.use("openrouter")
    talk.step(calling(reasoning="private thought", reasoning_details=DETAILS))
    talk.finish()
    sent = endpoint.sent_as("assistant")[0]["reasoning_details"]
    assert [{name: value for name, value in detail.items() if value is not None} for detail in sent] == DETAILS


def test_gemini_s_thought_signature_goes_back_on_its_call(talk, endpoint):
    talk.use("openai-compatible", name="gemini-3-pro")
    talk.step(calling(call(call_id="", extra_content=SIGNED), call(call_id="")))
    talk.finish()
    assert [each.get("extra_content") for each in endpoint.sent_as("assistant")[0]["tool_calls"]] == [SIGNED, None]


def test_anthropic_s_thinking_blocks_go_back_unchanged_and_in_order(talk, endpoint):
    talk.use("anthropic")
    assert talk.step(anthropic.replies(*BLOCKS)).text == "Looking."
    talk.finish()
    assert endpoint.sent_as("assistant")[0]["content"] == BLOCKS


def test_anthropic_is_asked_to_drop_thinking_that_new_instructions_have_voided(talk, endpoint):
    talk.use("anthropic")
    talk.finish()
    assert endpoint.sent["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert "thinking-binding" in endpoint.requests[0].headers["anthropic-beta"]


def test_an_older_claude_is_not_sent_a_thinking_setting(talk, endpoint):
    talk.use("anthropic", name="claude-haiku-4-5")
    talk.finish()
    assert "thinking" not in endpoint.sent


def test_openai_s_encrypted_reasoning_goes_back_before_its_call(talk, endpoint):
    talk.use("openai-responses")
    talk.step(responses_reply(REASONING_ITEM, function_call()))
    talk.finish()
    reasoning, made, _ = endpoint.sent["input"][-3:]
    assert (reasoning["encrypted_content"], made["call_id"]) == ("private-data", "call_1")


@pytest.mark.parametrize(
    "damage",
    [lambda native: None, lambda native: {"parts": [{"part_kind": "new"}]}, lambda native: native | {"parts": []}],
    ids=["missing", "unknown", "hollow"],
)
@pytest.mark.parametrize("provider", ["openai-compatible", "deepseek", "anthropic"])
def test_history_stays_valid_when_native_is_unreadable(talk, endpoint, provider, damage):
    talk.use(provider)
    step = anthropic.replies(*BLOCKS) if provider == "anthropic" else KIMI_CALL | {"content": "Looking."}
    reply = talk.step(step)
    talk.history[1] = Reply(text=reply.text, calls=reply.calls, native=damage(reply.native))
    talk.finish()
    sent = json.dumps(endpoint.sent_as("assistant"))
    assert "Looking." in sent and reply.calls[0].id in sent


@pytest.fixture(scope="module")
def histories():
    return {}


@pytest.fixture
def travelled(talk, histories):
    """A history that four other models have added to. Built once, since it takes five requests."""
    if not histories:
        talk.use("openai-compatible", name="kimi-k2")
        talk.step(KIMI_CALL)
        talk.step(KIMI_CALL)
        talk.use("openai-compatible", name="gemini-3-flash")
        talk.step(calling(call(extra_content=SIGNED)))
        talk.use("anthropic", name="claude-haiku-4-5")
        talk.step(anthropic.replies(*BLOCKS))
        talk.use("openai-responses", name="gpt-6.1-sol")
        talk.step(responses_reply(REASONING_ITEM, function_call()))
        histories["travelled"] = talk.history
    talk.history = histories["travelled"]
    return talk


@pytest.mark.parametrize("provider", NAMES)
def test_another_provider_gets_a_valid_history_without_the_reasoning(travelled, endpoint, provider):
    travelled.use(provider)
    travelled.finish()
    sent = json.dumps(endpoint.sent)
    assert sent.count("greet.sh") == 5
    assert "private" not in sent


@pytest.mark.parametrize(("provider", "name"), [("deepseek", "deepseek-reasoner"), ("openai-compatible", "kimi-k2.5")])
def test_another_model_s_calls_get_the_reasoning_field_that_is_required(travelled, endpoint, provider, name):
    travelled.use(provider, name=name)
    travelled.finish()
    assert [message["reasoning_content"] for message in endpoint.sent_as("assistant")] == [""] * 5


def test_another_model_s_calls_get_gemini_s_stand_in_signature(travelled, endpoint):
    travelled.use("openai-compatible", name="gemini-3-pro")
    travelled.finish()
    extras = [message["tool_calls"][0]["extra_content"] for message in endpoint.sent_as("assistant")]
    assert extras == [{"google": {"thought_signature": "skip_thought_signature_validator"}}] * 5

"""What `reasoning`, `headers` and `context_tokens` do."""

import asyncio

import pytest
from pydantic import ValidationError
from structlog.testing import capture_logs

from adapters.llm.connect import connect
from adapters.llm.messages import ModelFailure
from adapters.llm.roles import Roles
from adapters.llm.settings import Models, ModelSettings
from adapters.llm.window import window_of
from signalbox.demo.script import says
from tests.adapters.llm.conversation import saying
from tests.support.fakes.model import fails

RESPONSES = "openai-responses"
DROPS_STALE = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
QWEN_OFF = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}


@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
@pytest.mark.parametrize(
    ("provider", "name", "level", "api", "fields", "caveat"),
    [
        ("openai", "gpt-6.1-terra", None, None, {"reasoning_effort": "none"}, "its reasoning is off"),
        ("openai", "gpt-6.1-terra", "off", None, {"reasoning_effort": "none"}, None),
        ("openai", "gpt-6.1-terra", "high", RESPONSES, {"effort": "high"}, None),
        ("openai", "gpt-6-astra", None, RESPONSES, {}, None),
        ("openai", "gpt-6-astra", "off", RESPONSES, {"effort": "low"}, "cannot be turned off"),
        ("openai", "gpt-4o", "high", None, {}, "is not sent"),
        ("openai", "gpt-4o", "off", None, {}, None),
        (RESPONSES, "gpt-5-pro", "low", None, {"effort": "high"}, "nearest level"),
        (RESPONSES, "an-alias", "medium", None, {"effort": "medium"}, None),
        ("openai-compatible", "some-model", None, None, {}, None),
        ("openai-compatible", "gemini-3.8-flash", "low", None, {"reasoning_effort": "low"}, None),
        ("openai-compatible", "Qwen/Qwen3-32B", "off", None, QWEN_OFF, None),
        ("ollama", "qwen3", "off", None, {"reasoning_effort": "none"}, None),
        ("openrouter", "openai/gpt-6.1-terra", "high", None, {"effort": "high"}, None),
        ("anthropic", "claude-sonnet-5-5", "low", None, {"thinking": DROPS_STALE, "effort": "low"}, None),
        ("anthropic", "claude-sonnet-5-5", "off", None, {"thinking": {"type": "between_tools"}}, None),
        ("anthropic", "claude-opus-5-5", "off", None, {"thinking": DROPS_STALE, "effort": "low"}, "cannot be turned"),
    ],
)
def test_reasoning_is_sent_as_set_or_the_difference_is_named(
    talk, endpoint, provider, name, level, api, fields, caveat
):
    talk.use(provider, name=name, reasoning=level)
    talk.step(saying(api or provider))
    sent = endpoint.sent | endpoint.sent.get("reasoning", {}) | endpoint.sent.get("output_config", {})
    names = ("reasoning_effort", "effort", "thinking", "chat_template_kwargs")
    assert {name: sent[name] for name in names if name in sent} == fields
    found = connect(talk.settings).caveat
    assert caveat in found.problem if caveat else found is None


def test_the_log_says_at_start_whose_reasoning_is_not_as_set(talk, tmp_path):
    talk.use("openai")
    models = Models(default=talk.settings, triage=talk.settings.model_copy(update={"reasoning": "off"}))
    with capture_logs() as logs:
        asyncio.run(Roles(models, tmp_path, lambda: None).load())
    assert [(each["event"], each["model"]) for each in logs] == [("setup.reasoning", "gpt-6.1-terra")]


@pytest.mark.parametrize("provider", ["anthropic", "openai", RESPONSES, "openai-compatible"])
def test_extra_headers_are_sent_in_place_of_the_usual_and_a_secret_one_is_redacted(
    talk, endpoint, monkeypatch, provider
):
    monkeypatch.setenv("GATEWAY_KEY", "Token gateway-secret")
    plain = {"X-Team": "payments", "user-agent": "ours"}
    talk.use(provider, headers=plain, headers_env={"authorization": "GATEWAY_KEY"})
    with pytest.raises(ModelFailure, match=r"unknown: \[redacted\]"):
        talk.step(fails(403, "unknown: gateway-secret"))
    sent = endpoint.requests[0].headers
    assert (sent["x-team"], sent["user-agent"], sent["authorization"]) == ("payments", "ours", "Token gateway-secret")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"headers": {"X Team": "a"}}, "'X Team' is not written as a header's name"),
        ({"headers": {"X-Key: pasted": ""}}, "'X-Key' is not written"),
        ({"headers": {"X-Team": "pasted\r\nX-Admin: 1"}}, "the value of X-Team has a line break"),
        ({"headers": {"Content-Length": "1"}}, "Content-Length is set for each request"),
        ({"headers": {"Helicone-Auth": "pasted"}}, "Helicone-Auth holds a secret; write headers_env"),
        ({"headers_env": {"X-Key": "pasted"}}, "for X-Key, write the name of the variable"),
        ({"headers": {"X-Team": "a"}, "headers_env": {"x-team": "TEAM"}}, "x-team is given twice"),
    ],
)
def test_a_bad_header_is_refused_by_name(settings, said):
    with pytest.raises(ValidationError) as caught:
        ModelSettings(provider="ollama", name="qwen3", **settings)
    message = caught.value.errors()[0]["msg"]
    assert said in message and "pasted" not in message


def test_a_header_s_variable_must_be_set_and_sendable(talk, endpoint, monkeypatch):
    talk.use("ollama", headers_env={"X-Key": "GATEWAY_KEY"})
    assert Models(default=talk.settings).problem.endswith("no value for the header X-Key; set GATEWAY_KEY")
    monkeypatch.setenv("GATEWAY_KEY", "first-half\nsecond-half")
    endpoint.will(says("Done."))
    with pytest.raises(ModelFailure, match="GATEWAY_KEY holds a line break") as caught:
        talk.complete()
    assert "half" not in str(caught.value) and not endpoint.requests


@pytest.mark.parametrize(
    ("settings", "tokens", "origin"),
    [
        ({"provider": "anthropic", "name": "claude-haiku-4-5"}, 200_000, "the model's own"),
        ({"provider": "openai", "name": "gpt-4-32k"}, 32_000, "the model's own"),
        ({"provider": "bedrock", "name": "us.anthropic.claude-sonnet-5-5"}, 200_000, "of the model's 1,000,000"),
        ({"provider": "openai", "name": "gpt-6.1-terra", "context_tokens": 900_000}, 900_000, "from context_tokens"),
        ({"provider": "anthropic", "name": "an-alias"}, 128_000, "assumed"),
        ({"provider": "openai", "name": "gpt-4", "base_url": "http://127.0.0.1:9/v1"}, 128_000, "assumed"),
        ({"provider": "openai", "name": "gpt-4-32k", "base_url": "https://eu.api.openai.com/v1"}, 32_000, "the model"),
        ({"provider": "ollama", "name": "gpt-4.1"}, 128_000, "assumed"),
        ({"provider": "openai-compatible", "name": "gpt-4.1", "base_url": "http://127.0.0.1:9"}, 128_000, "assumed"),
    ],
)
def test_the_window_is_the_model_s_own_where_that_is_known(tmp_path, settings, tokens, origin):
    model = ModelSettings(**settings)
    assert Roles(Models(default=model), tmp_path, lambda: None).work.window == tokens
    assert window_of(model).origin.startswith(origin)

import json
from unittest.mock import ANY

import pytest
from pydantic import ValidationError

from adapters.llm.connect import connect
from adapters.llm.messages import Input, Reply, ToolCall, ToolResult, Usage
from adapters.llm.settings import NO_MODEL, Models, ModelSettings
from signalbox.demo.script import says
from tests.adapters.llm.conversation import INSTRUCTIONS, NAMES, TOOLS, listing_files, saying
from tests.support.fakes.providers import chat_reply

PATHS = {"anthropic": "/v1/messages", "openai-responses": "/v1/responses"}
OPENAI = {
    "OPENAI_API_KEY": "secret-openai-key",
    "OPENAI_ORG_ID": "secret-organisation",
    "OPENAI_PROJECT_ID": "secret-project",
}
OWN_VARIABLES = {
    "openai": OPENAI,
    "openai-responses": OPENAI,
    "anthropic": {"ANTHROPIC_API_KEY": "secret-anthropic-key"},
    "deepseek": {"DEEPSEEK_API_KEY": "secret-deepseek-key"},
    "openrouter": {"OPENROUTER_API_KEY": "secret-openrouter-key"},
}


@pytest.mark.parametrize("provider", NAMES)
def test_a_tool_round_trip_takes_two_requests(talk, endpoint, provider):
    talk.use(provider)
    (call,) = talk.step(listing_files(provider)).calls
    assert (call.name, json.loads(call.arguments), call.fault) == ("shell", {"command": "ls"}, None)
    talk.finish()
    assert [request.path for request in endpoint.requests] == [PATHS.get(provider, "/v1/chat/completions")] * 2
    offered = [tool.get("function", tool) for tool in endpoint.sent["tools"]]
    schemas = {tool["name"]: tool.get("parameters") or tool["input_schema"] for tool in offered}
    assert {name: schema.get("required", []) for name, schema in schemas.items()} == {
        tool.name: tool.parameters["required"] for tool in TOOLS
    }
    assert endpoint.sent["model"] == NAMES[provider] and endpoint.sent["stream"] is True
    assert json.dumps(endpoint.sent).count(INSTRUCTIONS) == 1
    assert "greet.sh" in json.dumps(endpoint.sent)


@pytest.mark.parametrize("provider", NAMES)
def test_a_provider_gets_its_own_credentials_and_no_others(talk, endpoint, monkeypatch, provider):
    others = {"OPENAI_ADMIN_KEY": "secret-admin-key", "ANTHROPIC_AUTH_TOKEN": "secret-token"}
    for variables in (others, *OWN_VARIABLES.values()):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
    talk.use(provider)
    talk.finish()
    sent = {value.removeprefix("Bearer ") for value in endpoint.requests[0].headers.values() if "secret" in value}
    assert sent == set(OWN_VARIABLES.get(provider, {}).values())


def test_headers_meant_for_openai_go_nowhere_else(talk, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: secret-gateway\nauthorization: Bearer secret-proxy")
    monkeypatch.setenv("TEAM_KEY", "the-team-key")
    talk.use("deepseek", api_key_env="TEAM_KEY")
    talk.finish()
    assert endpoint.requests[0].headers["authorization"] == "Bearer the-team-key"
    assert "secret" not in str(endpoint.requests[0].headers)


@pytest.mark.parametrize(
    ("variables", "provider", "name"),
    [
        ({"OPENAI_API_KEY": "chosen-key"}, "openai", "gpt-6.1-terra"),
        ({"OPENAI_API_KEY": "chosen-key\n", "ANTHROPIC_API_KEY": " ", "SIGNALBOX_MODEL": "mine"}, "openai", "mine"),
        ({"OPENAI_API_KEY": "other-key", "ANTHROPIC_API_KEY": "chosen-key"}, "anthropic", "claude-sonnet-5-5"),
    ],
)
def test_the_environment_alone_chooses_a_model_that_works(talk, endpoint, monkeypatch, variables, provider, name):
    assert Models().problem == NO_MODEL
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    assert Models().problem is None
    talk.settings = Models().for_work
    talk.step(listing_files(provider))
    (request,) = endpoint.requests
    assert (request.path, request.body["model"]) == (PATHS.get(provider, "/v1/chat/completions"), name)
    assert request.headers.get("x-api-key", request.headers.get("authorization")).endswith("chosen-key")


def test_a_missing_key_is_named(endpoint):
    models = Models(default=ModelSettings(provider="deepseek", name="deepseek-chat"))
    assert models.problem == "the model deepseek-chat has no key; set DEEPSEEK_API_KEY"


def test_openai_itself_is_set_up_for_responses_when_its_address_variable_is_empty(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    model = connect(ModelSettings(provider="openai", name="gpt-6.1-terra")).model  # built, and never called
    assert (type(model).__name__, model.base_url) == ("OpenAIResponsesModel", "https://api.openai.com/v1/")


def test_openai_s_address_variable_moves_no_other_provider(endpoint):
    assert ModelSettings(provider="deepseek", name="deepseek-chat").address == "https://api.deepseek.com"


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"provider": "openai-compatible"}, "needs base_url"),
        ({"provider": "openrouter"}, "VENDOR/some-model"),
        ({"provider": "openai", "api_key_env": "a-pasted-key"}, "api_key_env"),
        ({"provider": "openai", "timeout_seconds": float("inf")}, "timeout_seconds"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, named):
    with pytest.raises(ValidationError, match=named):
        ModelSettings(name="some-model", **settings)


@pytest.mark.parametrize("provider", NAMES)
def test_the_output_cap_has_the_name_that_the_provider_reads(talk, endpoint, provider):
    talk.use(provider, max_output_tokens=321)
    talk.finish()
    parameter = {"openai": "max_completion_tokens", "openai-responses": "max_output_tokens"}.get(provider, "max_tokens")
    assert {name: value for name, value in endpoint.sent.items() if name.startswith("max_")} == {parameter: 321}


@pytest.mark.parametrize(("provider", "effort"), [("openai", "none"), ("openai-responses", None)])
def test_reasoning_is_off_only_where_openai_refuses_it_beside_tools(talk, endpoint, provider, effort):
    talk.use(provider)
    talk.finish()
    assert endpoint.sent.get("reasoning_effort", endpoint.sent.get("reasoning", {}).get("effort")) == effort


def test_anthropic_caches_the_prompt_and_cached_tokens_count_as_input(talk, endpoint):
    talk.use("anthropic")
    talk.finish()
    assert endpoint.sent["cache_control"]["type"] == endpoint.sent["system"][-1]["cache_control"]["type"] == "ephemeral"
    assert talk.usage == Usage("claude-sonnet-5-5", 101, 7, 70, ANY)
    assert talk.usage.usd > 0


@pytest.mark.parametrize("provider", [name for name in NAMES if name != "anthropic"])
def test_usage_is_the_server_s_own_count(talk, provider):
    usage = {"prompt_tokens": 101, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 70}}
    if provider == "deepseek":
        usage |= {"prompt_cache_hit_tokens": 70, "prompt_cache_miss_tokens": 31}
    talk.use(provider)
    talk.step(saying(provider) if provider == "openai-responses" else chat_reply(says("Done."), usage=usage))
    assert talk.usage == Usage(NAMES[provider], 101, 7, 70, ANY)
    assert (talk.usage.usd is None) is (provider in ("ollama", "openai-compatible"))


@pytest.mark.parametrize("field", ["cached_tokens", "prompt_cache_hit_tokens"])
def test_cached_tokens_count_under_kimi_s_and_deepseek_s_names(talk, field):
    talk.step(chat_reply(says("Done."), usage={"prompt_tokens": 101, "completion_tokens": 7, field: 70}))
    assert (talk.usage.input_tokens, talk.usage.cached_tokens) == (101, 70)


@pytest.mark.parametrize(("name", "marked"), [(NAMES["openrouter"], ["system", "tool"]), ("qwen/qwen3", [])])
def test_openrouter_is_asked_to_cache_where_anthropic_is_behind_it(talk, endpoint, name, marked):
    talk.use("openrouter", name=name)
    talk.step(listing_files("openrouter"))
    talk.finish()
    assert [each["role"] for each in endpoint.sent["messages"] if "cache_control" in str(each)] == marked


def test_anthropic_gets_results_before_text_and_no_empty_block(talk, endpoint):
    talk.use("anthropic")
    talk.history += [
        Reply(),
        Input(text="Try again."),
        Input(text=" "),
        Reply(calls=tuple(ToolCall(id=name, name="shell", arguments="{}") for name in "ab")),
        ToolResult(call_id="a", name="shell", text=""),
        ToolResult(call_id="b", name="shell", text="No such file.", failed=True),
        Input(text="One more thing."),
        Input(text="And another."),
    ]
    talk.finish()
    first, _, last = (message["content"] for message in endpoint.sent["messages"])
    assert [block["text"] for block in first] == ["What is here?", "Try again.", "(empty)"]
    assert [block["is_error"] for block in last[:2]] == [False, True]
    assert [block["text"] for block in last[2:]] == ["One more thing.", "And another."]

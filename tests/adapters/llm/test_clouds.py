"""Gemini, Azure OpenAI, Bedrock and Vertex AI, each against a fake that checks requests by the SDK's own types."""

import asyncio
import base64
import json
import re
import sys
import threading
from functools import cache
from unittest.mock import ANY

import pytest
from pydantic import ValidationError

from adapters.llm.lazy import LazyModel
from adapters.llm.messages import Image, Input, ModelFailure, Overflow, Reply, ToolCall, ToolResult, Usage
from adapters.llm.settings import Models, ModelSettings
from adapters.redaction import redact_known
from signalbox.config.model import parse_config
from signalbox.demo.serving import Response
from signalbox.errors import Problem
from tests.adapters.llm.conversation import INSTRUCTIONS, KEY, MODELS, TOOLS, talking
from tests.support.fakes import clouds
from tests.support.fakes.clouds import SIGNATURE, bedrock_error, google_error, reply

# The library only warns of a setting that it leaves out.
pytestmark = pytest.mark.filterwarnings("error:The .* setting is not supported")

PATHS = {
    "gemini": "/v1beta/models/gemini-3.8-flash:streamGenerateContent",
    "azure": "/openai/v1/responses",
    "bedrock": "/model/us.anthropic.claude-sonnet-5-5/converse-stream",
    "vertex": "/v1beta1/projects/acme/locations/global/publishers/google/models/gemini-3.8-flash:streamGenerateContent",
    "vertex-claude": "/v1/projects/acme/locations/us-east5/publishers/anthropic/models/claude-sonnet-5-5"
    ":streamRawPredict",
}


@pytest.fixture
def tokens(cloud, monkeypatch, tmp_path):
    """Logs in to Google with a service account, to Azure with a managed identity, and to AWS with a session."""
    tokens = clouds.Tokens()
    account = {"type": "service_account", "client_email": "bot@example.org", "project_id": "own-project"}
    (tmp_path / "account.json").write_text(json.dumps(account | {"token_uri": tokens.url, "private_key": _pem()}))
    variables = {
        "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
        "IDENTITY_ENDPOINT": tokens.url,
        "IDENTITY_HEADER": "dummy",
        "AWS_ACCESS_KEY_ID": "DUMMYKEYID1",
        "AWS_SECRET_ACCESS_KEY": "dummy-aws-secret",
        "AWS_SESSION_TOKEN": "dummy-aws-session",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield tokens
    tokens.close()


@cache
def _pem():
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 1024)
    return key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()).decode()


def on_one_model(talk, script):
    """Runs `script`, which is given a function that makes one request."""

    async def run():
        model = LazyModel(talk.settings)
        try:
            await script(lambda: model.complete(INSTRUCTIONS, talk.history, TOOLS))
        finally:
            await model.close()

    asyncio.run(run())


@pytest.mark.parametrize("api", MODELS)
def test_a_streamed_round_trip_carries_calls_signatures_images_and_headers(cloud, monkeypatch, api):
    for name in ("GOOGLE_API_KEY", "OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(name, "foreign-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Other: foreign-secret")
    monkeypatch.setenv("GATEWAY_KEY", "gateway-secret")
    talk = talking(cloud, api, headers={"X-Team": "payments"}, headers_env={"X-Gateway-Key": "GATEWAY_KEY"})
    asked, found = (
        Image(name=name, sha256=name, media_type="image/png", width=1, height=1, data=name.encode())
        for name in ("asked!", "found!")
    )
    talk.history = [Input(text="What is this?", images=(asked,))]
    cloud.will(reply(api, calls=True), reply(api))

    first = talk.complete()
    (call,) = first.reply.calls
    assert (call.name, json.loads(call.arguments), call.fault) == ("shell", {"command": "ls"}, None)
    assert first.usage == Usage(talk.settings.name, 101, 7, 70, ANY) and first.usage.usd > 0
    stored = Reply.model_validate_json(first.reply.model_dump_json())
    talk.history += [stored, ToolResult(call_id=call.id, name=call.name, text="greet.sh", images=(found,))]
    last = talk.complete()

    assert (last.reply.text, last.missed_images) == ("Done.", set())
    assert [request.path for request in cloud.requests] == [PATHS[api]] * 2
    sent = json.dumps(cloud.sent)
    assert [sent.count(each) for each in (INSTRUCTIONS, SIGNATURE, "greet.sh")] == [1, 1, 1]
    assert images_sent(api, cloud.sent) == [base64.b64encode(each.data).decode() for each in (asked, found)]
    if marker := {"bedrock": "cachePoint", "vertex-claude": "cache_control"}.get(api):
        assert marker in json.dumps(cloud.sent["system"])
        assert marker in cloud.sent or marker in json.dumps(cloud.sent["messages"][-1])
    headers = cloud.requests[-1].headers
    assert (headers["x-team"], headers["x-gateway-key"]) == ("payments", "gateway-secret")
    assert headers.get("x-goog-api-key", headers.get("authorization")) in (KEY, f"Bearer {KEY}")
    assert "foreign-secret" not in str(headers)


def images_sent(api, body):
    """The one in the first message, and the one inside the tool's result."""
    if api == "azure":
        asked, found = next(item for item in body["input"] if item.get("role") == "user"), body["input"][-1]
        return [
            each[-1]["image_url"].removeprefix("data:image/png;base64,") for each in (asked["content"], found["output"])
        ]
    if api in ("gemini", "vertex"):
        asked, *_, found = (content["parts"] for content in body["contents"])
        inside = found[0]["functionResponse"]["parts"][0]
        return [asked[-1]["inlineData"]["data"], (inside.get("inlineData") or inside["inline_data"])["data"]]
    asked, *_, found = (message["content"] for message in body["messages"])
    if api == "bedrock":
        return [each["image"]["source"]["bytes"] for each in (asked[1], found[0]["toolResult"]["content"][-1])]
    return [each["source"]["data"] for each in (asked[1], found[0]["content"][-1])]


@pytest.mark.parametrize("api", MODELS)
def test_another_model_s_history_is_accepted_and_reasoning_is_asked_for(cloud, api):
    talk = talking(cloud, api, reasoning="low", max_output_tokens=9876)
    for _ in range(2):  # Kimi repeats its ids, which have characters that others refuse
        call = ToolCall(id="functions.shell:0", name="shell", arguments="{not json")
        talk.history += [Reply(calls=(call,)), ToolResult(call_id=call.id, name="shell", text="bad", failed=True)]
    assert talk.step(reply(api)).text == "Done."
    sent = json.dumps(cloud.sent).lower()
    assert "9876" in sent and any(f'{field}": "low"' in sent for field in ("effort", "level"))


@pytest.mark.parametrize(
    ("api", "settings", "path", "named"),
    [
        ("azure", {"deployment": "prod", "reasoning": "high"}, PATHS["azure"], "prod"),
        ("bedrock", {"deployment": "arn:p/x"}, "/model/arn%3Ap%2Fx/converse-stream", None),
    ],
)
def test_a_deployment_is_called_by_its_own_name_and_priced_by_the_model_s(cloud, api, settings, path, named):
    talk = talking(cloud, api, **settings)
    talk.step(reply(api, calls=True))
    talk.step(reply(api))
    assert (cloud.requests[-1].path, cloud.sent.get("model")) == (path, named)
    assert SIGNATURE in json.dumps(cloud.sent) and talk.usage.usd > 0
    if api == "azure":
        assert (cloud.sent["reasoning"]["effort"], cloud.sent["store"]) == ("high", False)


@pytest.mark.parametrize("api", ["azure", "vertex", "vertex-claude"])
def test_with_no_key_a_token_is_fetched_once_and_redacted(cloud, tokens, api):
    talk = talking(cloud, api, api_key_env=None, project=None)
    cloud.will(reply(api), reply(api))

    async def twice(ask):
        await ask()
        await ask()

    on_one_model(talk, twice)
    (token,) = tokens.issued
    assert [request.headers["authorization"] for request in cloud.requests] == [f"Bearer {token}"] * 2
    assert api == "azure" or "/projects/own-project/" in cloud.requests[0].path
    assert token not in redact_known(token)


@pytest.mark.parametrize("api", ["azure", "vertex"])
def test_a_refused_login_is_named_and_a_later_one_is_taken_up(cloud, tokens, api):
    async def script(ask):
        tokens.refuses = True
        with pytest.raises(ModelFailure, match=r"could not log in") as caught:
            await ask()
        assert caught.value.is_refusal and not cloud.requests
        tokens.refuses = False
        cloud.will(reply(api))
        assert (await ask()).reply.text == "Done."

    on_one_model(talking(cloud, api, api_key_env=None), script)


def test_bedrock_signs_with_a_profile_that_appears_later(cloud, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")

    async def script(ask):
        with pytest.raises(ModelFailure, match=r"could not log in.*Unable to locate credentials"):
            await ask()
        (tmp_path / ".aws").mkdir()
        keys = "aws_access_key_id=DUMMYKEYID2\naws_secret_access_key=file-secret-1\naws_session_token=file-token-1"
        (tmp_path / ".aws/credentials").write_text(f"[default]\n{keys}\n")
        cloud.will(reply("bedrock"))
        await ask()

    on_one_model(talking(cloud, "bedrock", api_key_env=None, region=None), script)
    (request,) = cloud.requests
    assert "Credential=DUMMYKEYID2/" in request.headers["authorization"]
    assert "/eu-west-1/bedrock/" in request.headers["authorization"]
    assert "file-" not in redact_known("file-secret-1 file-token-1")


@pytest.mark.parametrize(
    ("api", "settings", "said"),
    [
        ("bedrock", {"region": None}, "set region, or AWS_REGION"),
        ("vertex-claude", {"project": None}, "set project, or GOOGLE_CLOUD_PROJECT"),
        ("azure", {"api_key_env": None, "headers_env": {"authorization": "TEAM_KEY"}}, "token in api_key_env"),
        ("vertex", {"api_key_env": None}, "set GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_what_a_cloud_lacks_is_named(cloud, api, settings, said):
    with pytest.raises(ModelFailure, match=said) as caught:
        talking(cloud, api, **settings).complete()
    assert caught.value.is_refusal and not cloud.requests


DAILY = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
BROKEN = [*clouds.bedrock_events(calls=True)[:6], ("modelStreamErrorException", {"message": "it fell over"})]


@pytest.mark.parametrize(
    ("api", "step", "verdict", "said"),
    [
        ("bedrock", bedrock_error(429, "ThrottlingException", "Too many tokens"), "retry", "429: Too many tokens$"),
        ("bedrock", bedrock_error(400, "ServiceQuotaExceededException", "Over"), "refusal", "quota"),
        ("bedrock", bedrock_error(400, "ValidationException", "Input is too long."), "overflow", "window"),
        ("bedrock", bedrock_error(403, "AccessDeniedException", "No bedrock:Invoke"), "refusal", "No bedrock:Invoke$"),
        ("bedrock", bedrock_error(403, "UnrecognizedClientException", f"Bad {KEY}"), "refusal", "check TEAM_KEY"),
        (
            "bedrock",
            bedrock_error(400, "ValidationException", "The provided model identifier is invalid."),
            "refusal",
            "not found; check name",
        ),
        ("bedrock", clouds.bedrock_stream(BROKEN), "retry", "it fell over"),
        ("bedrock", clouds.bedrock_stream(BROKEN[:-1]), "retry", "no stop reason"),
        ("gemini", google_error(400, "INVALID_ARGUMENT", "API key not valid."), "refusal", "check TEAM_KEY"),
        ("gemini", google_error(429, "RESOURCE_EXHAUSTED", "Slow down"), "retry", "Slow down"),
        ("gemini", google_error(429, "RESOURCE_EXHAUSTED", "Exceeded", DAILY), "refusal", "quota"),
        ("gemini", google_error(503, "UNAVAILABLE", "The model is overloaded."), "retry", "overloaded"),
        ("gemini", None, "retry", "connection failed"),
        ("gemini", clouds.gemini_stream(clouds.gemini_chunks(calls=False)[:-1]), "retry", "no stop reason"),
        (
            "gemini",
            clouds.gemini_stream([{"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}]),
            "retry",
            "MALFORMED_FUNCTION_CALL",
        ),
        (
            "vertex",
            google_error(400, "INVALID_ARGUMENT", "The input token count (9) exceeds the maximum number of tokens"),
            "overflow",
            "window",
        ),
        ("vertex-claude", google_error(403, "PERMISSION_DENIED", "Enable the API"), "refusal", "Enable the API"),
        ("vertex-claude", google_error(429, "RESOURCE_EXHAUSTED", "Per minute"), "retry", "Per minute"),
        ("azure", Response(404, {"error": {"code": "DeploymentNotFound", "message": "None"}}), "refusal", "deployment"),
        ("azure", Response(500, {"error": {"message": "Sorry"}}), "retry", "Sorry"),
    ],
)
def test_a_failure_is_classified_and_the_sdk_does_not_retry_it(cloud, api, step, verdict, said):
    talk = talking(cloud, api)
    earlier = [talk.history] if said in ("no stop reason", "Sorry") else []  # or it could be that it cannot stream
    cloud.will(*[reply(api)] * len(earlier), step)
    error = talk.complete_each(*earlier, talk.history)[-1]
    assert re.search(said, str(error)) and len(cloud.requests) == len(earlier) + 1
    found = {"overflow": isinstance(error, Overflow), "refusal": error.is_refusal, "retry": error.is_transient}
    assert [name for name, holds in found.items() if holds] == [verdict]
    assert KEY not in str(error)


@pytest.mark.parametrize("api", ["bedrock", "gemini"])
def test_silence_ends_a_request(cloud, api):
    over = threading.Event()
    cloud.will(lambda body: over.wait() and None)
    try:
        with pytest.raises(ModelFailure, match="silence_seconds"):
            talking(cloud, api, silence_seconds=0.05).complete()
    finally:
        over.set()


def test_silence_ends_a_body_that_is_not_chunked_and_what_came_of_it_is_counted(cloud):
    begun, is_over, has_waited = clouds.bedrock_stream(clouds.bedrock_events(calls=False)[:-2]), threading.Event(), []

    def body():
        yield begun.body
        has_waited.append(is_over.wait(30))

    cloud.will(Response(200, body(), begun.headers))
    talk = talking(cloud, "bedrock", silence_seconds=1)
    try:
        (failed,) = talk.complete_each(talk.history)
        assert "silence_seconds" in str(failed) and not has_waited and talk.lost[0].output_tokens < 100
    finally:
        is_over.set()


def test_bedrock_takes_a_history_of_calls_when_no_tool_is_left(cloud, monkeypatch):
    talk = talking(cloud, "bedrock")
    talk.step(reply("bedrock", calls=True))
    monkeypatch.setattr("tests.adapters.llm.conversation.TOOLS", [])
    assert talk.step(reply("bedrock")).text == "Done."
    talk.history.append(Input(text="Again."))
    cloud.will(bedrock_error(501, "NotImplemented", "No streams"), reply("bedrock"))
    assert talk.complete().reply.text == "Done."


@pytest.mark.parametrize(
    ("api", "name", "level", "said"),
    [
        ("gemini", "gemini-3.8-flash", "off", "cannot be turned off"),
        ("bedrock", "us.amazon.nova-pro-v1:0", "high", "is not sent"),
        ("bedrock", "deepseek.v3.2", "low", "nearest level"),
    ],
)
def test_reasoning_that_cannot_be_had_is_named(cloud, api, name, level, said):
    model = LazyModel(talking(cloud, api, name=name, reasoning=level).settings)
    assert said in asyncio.run(model.load()).caveat.problem


def test_an_mcp_server_gets_neither_vertex_s_key_file_nor_its_variable(cloud, tmp_path):
    text = b'[models.default]\nprovider = "vertex"\nname = "gemini-3.8-flash"\n[mcp.notes]\ncommand = ["notes"]\n'
    assert tmp_path / "account.json" in parse_config(text, tmp_path / "signalbox.toml").mcp["notes"].hidden
    with pytest.raises(Problem, match="is a model's key"):
        parse_config(text + b'env = ["GOOGLE_APPLICATION_CREDENTIALS"]', tmp_path / "signalbox.toml")


def test_thinking_that_bedrock_calls_stale_is_left_out_from_then_on(cloud):
    talk = talking(cloud, "bedrock")
    talk.step(reply("bedrock", calls=True))
    stale = bedrock_error(
        400, "ValidationException", "Invalid signature. The block is bound to a different conversation"
    )
    cloud.will(stale, reply("bedrock"), reply("bedrock"))

    async def twice(ask):
        assert (await ask()).reply.text == (await ask()).reply.text == "Done."

    on_one_model(talk, twice)
    assert [SIGNATURE in json.dumps(request.body) for request in cloud.requests[1:]] == [True, False, False]


@pytest.mark.parametrize(
    ("api", "module", "extra"),
    [("bedrock", "boto3", "bedrock"), ("vertex-claude", "google", "google"), ("azure", "azure", "azure")],
)
def test_a_missing_extra_is_named(monkeypatch, api, module, extra):
    models = Models(default=ModelSettings(**MODELS[api], base_url="http://127.0.0.1:9"))
    assert models.problem is None
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in models.problem
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert (models.problem is None) is (api == "azure")


def test_settings_that_a_cloud_needs_or_that_only_a_cloud_takes_are_named():
    assert "set base_url or AZURE_OPENAI_ENDPOINT" in Models(default=ModelSettings(**MODELS["azure"])).problem
    assert "set GEMINI_API_KEY" in Models(default=ModelSettings(**MODELS["gemini"])).problem
    with pytest.raises(ValidationError, match="region is only for provider bedrock or vertex"):
        ModelSettings(**MODELS["gemini"], region="us-east1")
    with pytest.raises(ValidationError, match="region"):  # it becomes part of a host's name
        ModelSettings(**MODELS["vertex"], region="example.org/")

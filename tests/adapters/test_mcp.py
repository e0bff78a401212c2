"""The config, servers that misbehave, and what providers are shown."""

import asyncio
import base64
import re

import pytest
from mcp.types import CallToolResult

from adapters.mcp import specs
from adapters.mcp.connection import Connection
from adapters.mcp.messages import RemoteTool, Unreachable
from adapters.mcp.results import as_result
from adapters.mcp.settings import McpServer
from signalbox.config.model import parse_config
from signalbox.doctor.findings import Section
from signalbox.doctor.mcp import examine_mcp
from signalbox.errors import Problem
from tests.support.fakes.mcp_servers import running_in
from tests.support.rig.waiting import until

SERVER = '[mcp.notes]\ncommand = ["notes"]\n'
RULE = '[[rules]]\nname = "ask"\nsenders = ["member"]\n'
MODEL = '[models.default]\nprovider = "openai"\nname = "m"\n'


def listing(**settings):
    async def tools():
        async with Connection(McpServer(**settings)) as connection:
            return await connection.tools()

    return asyncio.run(tools())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SERVER + RULE + 'mcp = ["note.*"]', 'rules[0].mcp: there is no MCP server "note"; did you mean "notes"?'),
        (SERVER + RULE + 'mcp = ["notes"]', 'write "notes.TOOL" or "notes.*"'),
        (SERVER + RULE + 'mcp = ["*"]', "use one of: notes"),
        (RULE + 'mcp = ["notes.*"]', "add an [mcp.notes] table"),
        (SERVER + "readonly = []", 'mcp.notes.readonly: unknown key; did you mean "read_only"?'),
        (SERVER + 'url = "https://example.com"', "give either command"),
        (SERVER + 'token_env = "TOKEN"', "token_env does not go with command"),
        (SERVER + 'env = ["SIGNALBOX_GITHUB_TOKEN"]', "is Signalbox's own"),
        (MODEL + SERVER + 'env = { KEY = "OPENAI_API_KEY" }', "is a model's key"),
        (SERVER + 'env = { KEY = "hunter2" }', "give the NAME"),
        (SERVER + 'env = ["hunter2"]', "give the NAME"),
        ('[mcp.notes]\nurl = "https://me:hunter2@example.com"', "with no credential in it"),
        ('[mcp.notes]\ncommand = "npx notes"', "write a list"),
        ('[mcp.My_Notes]\ncommand = ["notes"]', "small letters"),
    ],
)
def test_a_mistake_in_the_config_is_named_with_its_fix(tmp_path, text, message):
    with pytest.raises(Problem) as problem:
        parse_config(text.encode(), tmp_path / "signalbox.toml")
    assert message in str(problem.value) and "hunter2" not in str(problem.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": ["no-such-program"]}, "cannot run no-such-program"),
        ({"command": ["sh", "-c", "echo bad key $NOTES_KEY >&2"], "env": ["NOTES_KEY"]}, "bad key [redacted]"),
        ({"command": ["true"], "env": ["NOTES_UNSET"]}, "NOTES_UNSET is not set"),
        ({"command": ["true"], "cwd": "/no/such/folder"}, "No such file or directory"),
    ],
)
def test_a_process_that_does_not_start_says_why(monkeypatch, settings, message):
    monkeypatch.setenv("NOTES_KEY", "notes-key-0123456789")
    with pytest.raises(Unreachable, match=re.escape(message)):
        listing(**settings)


@pytest.mark.parametrize("script", ["trap '' TERM; sleep 100 & sleep 100", "sleep 100 & cat > /dev/null"])
@pytest.mark.slow
def test_a_process_that_never_answers_is_ended_with_its_children(tmp_path, script):
    with pytest.raises(Unreachable, match=r"no answer in 0\.5 seconds"):
        listing(command=["sh", "-c", script], cwd=tmp_path, start_seconds=0.5)
    until(lambda: not running_in(tmp_path), "its processes to end", seconds=5)


def test_headers_are_sent_from_their_variables(notes, monkeypatch):
    monkeypatch.setenv("NOTES_KEY", "notes-key-0123456789\r\n")
    assert listing(url=notes.url, headers={"X-Api-Key": "NOTES_KEY"})[0].name == "add"
    assert notes.headers[0]["x-api-key"] == "notes-key-0123456789"


def test_names_fit_every_provider_and_stay_apart():
    tools = ["a.b", "a_b", "a/b", "données", "x" * 100, "x" * 101]
    names = [specs.spec_of("notes", RemoteTool(tool, "", {})).name for tool in tools]
    assert len(set(names)) == len(tools) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_a_schema_that_providers_refuse_is_flattened():
    schema = {"$schema": "x", "oneOf": [{"properties": {"id": {"type": "integer"}}}, True]}
    shown = specs.spec_of("notes", RemoteTool("get", "", schema)).parameters
    assert shown == {"type": "object", "properties": {"id": {"type": "integer"}}}


def test_binary_content_is_capped_and_cannot_choose_its_path():
    def image(data, kind="image/png"):
        return {"type": "image", "data": data, "mimeType": kind}

    many = [image(base64.b64encode(bytes([n])).decode(), "../../x") for n in range(11)]
    result = as_result(CallToolResult.model_validate({"content": [image("?"), *many], "structuredContent": {"a": 1}}))
    assert len(result.files) == 10 and all(re.fullmatch(r"mcp/\w{10}\.bin", path) for path in result.files)
    assert "not base64" in result.text and "at most 10 files" in result.text and result.text.endswith('{"a": 1}')


@pytest.mark.parametrize(
    ("more", "status", "words"),
    [
        ('read_only = ["search*"]', "ok", "4 tools, 2 of them"),
        ('read_only = ["serch"]', "warning", 'did you mean "search"?'),
        (RULE.replace("member", "anyone") + 'mcp = ["notes.add"]', "warning", "only the operator"),
        ('token_env = "NOTES_UNSET"', "failed", "NOTES_UNSET is not set"),
    ],
)
def test_doctor_compares_the_config_with_the_server(notes, tmp_path, more, status, words):
    config = parse_config(f'[mcp.notes]\nurl = "{notes.url}"\n{more}'.encode(), tmp_path / "signalbox.toml")
    (finding,) = asyncio.run(examine_mcp(Section("signalbox", 30, ""), config))
    assert finding.verdict.status == status and words in f"{finding.verdict.detail} {finding.verdict.fix}"

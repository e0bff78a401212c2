"""A server's tool as every provider will take it. One that a provider refuses would fail the whole request."""

import hashlib
import json
import re
from typing import Any

from adapters.llm.messages import ToolSpec
from adapters.mcp.messages import RemoteTool
from adapters.redaction import redact, redact_tokens
from adapters.text import one_line, storable

MAX_TOOLS = 96
"""MCP: the tools of one ticket, shared equally among its servers. OpenAI takes 128, with Signalbox's own."""
MAX_SCHEMA_CHARS = 16_000
"""MCP: a tool's schema. A tool with a larger one is left out."""
_MAX_NAME_CHARS = 64
_MAX_DESCRIPTION_CHARS = 900
"""MCP: a tool's description."""
_REFUSED_AT_THE_TOP = ("$schema", "anyOf", "oneOf", "allOf", "not", "enum")


def fits(tool: RemoteTool) -> bool:
    return tool.name.isprintable() and 0 < len(tool.name) <= 200 and len(json.dumps(tool.schema)) <= MAX_SCHEMA_CHARS


def spec_of(server: str, tool: RemoteTool, preface: str = "") -> ToolSpec:
    description = one_line(storable(redact(tool.description)), _MAX_DESCRIPTION_CHARS)
    return ToolSpec(_name(server, tool.name), f"{preface}{description}".strip(), _parameters(tool.schema))


def _name(server: str, tool: str) -> str:
    name = f"{server}__{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= _MAX_NAME_CHARS:
        return name
    return f"{safe[: _MAX_NAME_CHARS - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """Looser than the server's, which still checks the arguments itself."""
    whole = json.loads(redact_tokens(json.dumps(schema)))
    properties: dict[str, Any] = {}
    for part in (*(each for key in ("anyOf", "oneOf", "allOf") for each in _listed(whole.get(key))), whole):
        if isinstance(part, dict) and isinstance(part.get("properties"), dict):
            properties |= part["properties"]
    kept = {key: value for key, value in whole.items() if key not in _REFUSED_AT_THE_TOP}
    return kept | {"type": "object", "properties": properties}


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []

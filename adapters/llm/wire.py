"""Translates between stored messages and pydantic-ai's."""

import json
import re
import secrets
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from adapters.llm.messages import Input, Message, Reply, ToolCall
from adapters.text import storable

_RESPONSE = TypeAdapter(ModelResponse)
_VALID_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def to_provider(instructions: str, messages: list[Message]) -> list[ModelMessage]:
    history: list[ModelMessage] = []
    request: list[ModelRequestPart] = [SystemPromptPart(instructions)]
    for message in messages:
        if isinstance(message, Reply):
            if message.text or message.calls:  # providers refuse an empty assistant message
                history += [*([ModelRequest(request)] if request else []), _response(message)]
                request = []
        elif isinstance(message, Input):
            request.append(UserPromptPart(message.text))
        else:
            text = f"Error: {message.text}" if message.failed else message.text
            request.append(ToolReturnPart(message.name, text, message.call_id))
    return [*history, ModelRequest(request)] if request else history


def _response(reply: Reply) -> ModelResponse:
    try:
        return _RESPONSE.validate_python(reply.native)
    except ValidationError:
        # The library's format is not ours to keep stable, so the envelope's own fields must be enough.
        calls = [ToolCallPart(call.name, call.arguments, call.id) for call in reply.calls]
        return ModelResponse([*([TextPart(reply.text)] if reply.text else []), *calls])


def from_provider(response: ModelResponse) -> Reply:
    """Mends calls that would make the history invalid, and marks them so that they are not run."""
    parts: list[ModelResponsePart] = []
    calls: list[ToolCall] = []
    for part in response.parts:
        if isinstance(part, TextPart):
            part = replace(part, content=storable(part.content))
        elif isinstance(part, ToolCallPart):
            part, call = _mended(part, {call.id for call in calls})
            calls.append(call)
        parts.append(part)
    mended = replace(response, parts=parts)
    return Reply(
        text=(mended.text or "").strip(),
        calls=tuple(calls),
        cut_off=response.finish_reason == "length",
        native=json.loads(_RESPONSE.dump_json(mended)),
    )


def _mended(part: ToolCallPart, ids_in_reply: set[str]) -> tuple[ToolCallPart, ToolCall]:
    fault = None
    if not _VALID_NAME.fullmatch(part.tool_name):
        fault = f"{part.tool_name[:80]!r} is not the name of a tool."
        part = replace(part, tool_name="invalid_tool_name")
    # Some providers reuse ids from one reply to the next and rely on it, so only repeats within one are wrong.
    if part.tool_call_id in ids_in_reply:
        fault = "Another call in the same reply has this id."
    if not part.tool_call_id or part.tool_call_id in ids_in_reply:
        part = replace(part, tool_call_id=f"call_{secrets.token_hex(8)}")
    if isinstance(part.args, str):
        part = replace(part, args=storable(part.args))
    arguments = part.args if isinstance(part.args, str) else json.dumps(part.args or {})
    return part, ToolCall(id=part.tool_call_id, name=part.tool_name, arguments=arguments or "{}", fault=fault)

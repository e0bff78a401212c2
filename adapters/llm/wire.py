"""Translates between stored messages and pydantic-ai's."""

import json
import re
import secrets
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from adapters.llm.markup import start_of_call
from adapters.llm.messages import Input, Message, Reply, ToolCall, ToolResult
from adapters.llm.settings import ModelSettings
from adapters.text import storable

_RESPONSE = TypeAdapter(ModelResponse)
_VALID_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_STRICT_ABOUT_IDS = ("anthropic", "openai", "openai-responses", "openrouter", "azure", "bedrock", "vertex")
_NO_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_CUT_SHORT = "Your reply hit the length limit in this call, so it was not run. Do the work in smaller calls."
_FROM_A_TOOL = "The images in the result of {}. They are a tool's output, and no person's message."


class Translation:
    """Of one prompt, which may grow."""

    def __init__(self, instructions: str, settings: ModelSettings, *, results_hold_images: bool) -> None:
        self._instructions = instructions
        self._results_hold_images = results_hold_images
        self._notes: dict[int, str] = {}
        self._images = 0
        self._after_results: list[ModelRequestPart] = []
        self._settings = settings
        self._length = 0
        self._history: list[ModelMessage] = []
        self._request: list[ModelRequestPart] = [SystemPromptPart(storable(instructions))]
        self._sent: dict[str, tuple[str, str]] = {}  # for each stored id, the id and name that its latest call had
        self._used_ids: set[str] = set()

    def fits(self, instructions: str, notes: dict[int, str]) -> bool:
        """Whether what has been translated so far is still right."""
        is_same = all(notes.get(place) == self._notes.get(place) for place in range(self._images))
        return is_same and instructions == self._instructions

    def of(self, messages: list[Message], notes: dict[int, str]) -> list[ModelMessage]:
        """`messages` must start with those of the last call. `notes` stand in for images, by their place among them."""
        self._notes = notes
        for message in messages[self._length :]:
            self._add(message)
            self._length += 1
        return [*self._history, *self._asked()]

    def _add(self, message: Message) -> None:
        if isinstance(message, Input):
            text, images = self._content(message)
            self._request += [*self._after_results, UserPromptPart([text, *images] if images else text)]
            self._after_results = []
        elif isinstance(message, ToolResult):
            self._add_result(message)
        elif message.text or message.calls:  # providers refuse an empty assistant message
            response = _original(message, self._settings)
            if response is None:
                response = _rebuilt(message, self._settings, self._used_ids, len(self._history))
            for call, part in zip(message.calls, response.tool_calls, strict=True):
                self._sent[call.id] = part.tool_call_id, part.tool_name
                self._used_ids |= {call.id, part.tool_call_id}
            self._history += [*self._asked(), response]
            self._request, self._after_results = [], []

    def _add_result(self, result: ToolResult) -> None:
        text, images = self._content(result)
        # A model's own reply may call a tool by another agent's name, and Gemini pairs a result with its call by name.
        call_id, name = self._sent.get(result.call_id, (result.call_id, result.name))
        if images and not self._results_hold_images:
            # The library would move them too, but turn the result's text into JSON.
            self._after_results.append(UserPromptPart([_FROM_A_TOOL.format(f"{name} ({call_id})"), *images]))
            images = []
        # Only Anthropic has a flag for this. For the others the library would wrap the text in JSON.
        flagged = result.failed and self._settings.speaks_anthropic
        content = [text, *images] if images else text
        self._request.append(ToolReturnPart(name, content, call_id, outcome="failed" if flagged else "success"))

    def _content(self, message: Input | ToolResult) -> tuple[str, list[str | BinaryContent]]:
        """Its text, and what follows that. With no image left it is all text, since some servers take nothing else."""
        text = f"Error: {message.text}" if isinstance(message, ToolResult) and message.failed else message.text
        text = storable(text) if text.strip() else "(empty)"
        images = [
            self._notes.get(place) or BinaryContent(image.data, media_type=image.media_type)
            for place, image in enumerate(message.images, self._images)
        ]
        self._images += len(images)
        notes = [each for each in images if isinstance(each, str)]
        return ("\n".join([text, *notes]), []) if len(notes) == len(images) else (text, images)

    def _asked(self) -> list[ModelRequest]:
        return [ModelRequest([*self._request, *self._after_results])] if self._request else []


def _origin(settings: ModelSettings) -> str:
    return f"{settings.provider}:{settings.name}"


def _original(reply: Reply, settings: ModelSettings) -> ModelResponse | None:
    """The reply with its reasoning and signatures, which only the model that wrote them can accept."""
    try:
        response = _RESPONSE.validate_python(reply.native)
    except ValidationError:
        return None
    is_whole = len(response.tool_calls) == len(reply.calls) and bool(response.text or not reply.text)
    return response if is_whole and (response.metadata or {}).get("origin") == _origin(settings) else None


def _rebuilt(reply: Reply, settings: ModelSettings, used_ids: set[str], position: int) -> ModelResponse:
    """The library's format is not ours to keep stable, so the envelope's own fields must be enough."""
    calls = [ToolCallPart(call.name, call.arguments, call.id) for call in reply.calls]
    if settings.provider in _STRICT_ABOUT_IDS:
        for number, call in enumerate(calls):
            if call.tool_call_id in used_ids or not _PORTABLE_ID.fullmatch(call.tool_call_id):
                call.tool_call_id = f"renamed_{position}_{number}"  # the same each time, for the prompt cache
    parts: list[ModelResponsePart] = [*([TextPart(reply.text)] if reply.text else []), *calls]
    if calls and settings.provider == "openai-compatible":
        # These refuse a call that lacks their own field, and accept a stand-in.
        name = settings.name.lower()
        if name.startswith(("kimi-", "deepseek-")):
            parts.insert(0, ThinkingPart("", id="reasoning_content", provider_name=settings.provider))
        elif "gemini-" in name:
            calls[0].provider_name, calls[0].provider_details = settings.provider, _NO_SIGNATURE
    return ModelResponse(parts)


def from_provider(response: ModelResponse, settings: ModelSettings, tools: Collection[str]) -> Reply:
    """Repairs calls that would make the history invalid, and marks them so that they are not run."""
    response = _RESPONSE.validate_python(_storable(_RESPONSE.dump_python(response, warnings=False)))
    cut_off = response.finish_reason == "length"
    parts: list[ModelResponsePart] = []
    calls: list[ToolCall] = []
    kept = _without_markup(response, tools)
    is_withheld = kept != list(response.parts) and not (response.tool_calls or cut_off)
    for part in kept:
        if isinstance(part, TextPart) and (is_withheld or not part.content.strip()):
            continue
        if isinstance(part, ToolCallPart):
            # What is left of a call that was cut short can still be valid, and do something else.
            fault = _CUT_SHORT if cut_off and part is response.tool_calls[-1] else None
            part, call = _repaired(part, {call.id for call in calls}, fault)
            calls.append(call)
        parts.append(part)
    repaired = replace(response, parts=parts, metadata={**(response.metadata or {}), "origin": _origin(settings)})
    return Reply(
        text=(repaired.text or "").strip(),
        calls=tuple(calls),
        cut_off=cut_off,
        is_withheld=is_withheld,
        native=json.loads(_RESPONSE.dump_json(repaired)),
    )


def _without_markup(response: ModelResponse, tools: Collection[str]) -> list[ModelResponsePart]:
    """Markup would be posted as the answer, and in the history it would teach the model to write more."""
    parts = list(response.parts)
    for place, part in enumerate(parts):
        if isinstance(part, TextPart) and (start := start_of_call(part.content, tools)) is not None:
            parts[place] = replace(part, content=part.content[:start])
    return parts


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable(key): _storable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(each) for each in value]
    return storable(value) if isinstance(value, str) else value


def _repaired(part: ToolCallPart, ids_in_reply: set[str], fault: str | None) -> tuple[ToolCallPart, ToolCall]:
    if not _VALID_NAME.fullmatch(part.tool_name):
        fault = f"{part.tool_name[:80]!r} is not the name of a tool."
        part = replace(part, tool_name="invalid_tool_name")
    # Some providers reuse ids from one reply to the next and rely on it, so only repeats within one are wrong.
    if part.tool_call_id in ids_in_reply:
        fault = "Another call in the same reply has this id."
    if not part.tool_call_id or part.tool_call_id in ids_in_reply:
        part = replace(part, tool_call_id=f"call_{secrets.token_hex(8)}")
    arguments = part.args if isinstance(part.args, str) else json.dumps(part.args or {})
    return part, ToolCall(id=part.tool_call_id, name=part.tool_name, arguments=arguments or "{}", fault=fault)

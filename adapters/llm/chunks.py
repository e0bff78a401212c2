"""Joins the chunks of a Chat Completions stream into the completion that the server would have sent whole."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


@dataclass
class _Pieces:
    """Of a call or of a block of reasoning. Its text is joined once, so that a long one is not quadratic."""

    fields: Json = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    name: str = ""


class Chunks:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._head: Json = {}
        self._message: Json = {}
        self._texts: dict[str, list[Any]] = defaultdict(list)
        self._details: list[_Pieces] = []
        self._calls: list[_Pieces] = []
        self._calls_by_key: dict[int | str, _Pieces] = {}

    def add(self, chunk: Json) -> None:
        # Usage that is sent more than once is a running total. Azure opens with a chunk of empty fields.
        self._head.update(_filled(chunk, "choices", "error"))
        for choice in (chunk.get("choices") or [])[:1]:
            if choice.get("usage"):
                self._head["usage"] = choice["usage"]
            if (reason := choice.get("finish_reason")) and (reason != "stop" or not self.finish_reason):
                self.finish_reason = reason
            # A gateway in front of a server that cannot stream sends the whole message as one chunk.
            is_first = not (self._texts or self._calls)
            self._add_delta(choice.get("delta") or (is_first and choice.get("message")) or {})

    def joined(self) -> Json:
        message = self._message | {"role": "assistant"} | {key: _join(each) for key, each in self._texts.items()}
        if self._details:
            message["reasoning_details"] = [_detail(each) for each in self._details]
        if self._calls:
            message["tool_calls"] = [
                call.fields | {"function": {"name": call.name, "arguments": "".join(call.text)}} for call in self._calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason}
        return self._head | {"object": "chat.completion", "choices": [choice]}

    def _add_delta(self, delta: Json) -> None:
        for key, value in delta.items():
            if value is None:
                continue
            if key in _TEXTS:
                self._texts[key].append(value)
            elif key == "tool_calls":
                for fragment in value:
                    self._add_to_call(fragment)
            elif key == "reasoning_details":
                for fragment in value:
                    self._add_to_detail(fragment)
            else:
                self._message[key] = value

    def _add_to_call(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        key = fragment["index"] if fragment.get("index") is not None else fragment.get("id") or None
        call = self._calls_by_key.get(key) if key is not None else None if name else next(reversed(self._calls), None)
        if call is None or (name and _is_another(call, fragment.get("id"), text)):
            self._calls.append(call := _Pieces())
        if key is not None:
            self._calls_by_key[key] = call
        call.fields = _filled(fragment, "index", "function") | call.fields
        if name != call.name:  # some servers repeat it in every fragment
            call.name += name
        if text:
            if call.text == ["{}"]:  # which a gateway to Anthropic sends before the real arguments
                call.text.clear()
            call.text.append(text)

    def _add_to_detail(self, fragment: Json) -> None:
        key, last = _DETAIL_TEXTS.get(fragment.get("type", "")), self._details[-1].fields if self._details else {}
        if not key or any(fragment.get(each) != last.get(each) for each in ("type", "index")) or last.get("signature"):
            self._details.append(_Pieces(dict(fragment)))
        self._details[-1].fields.update(_filled(fragment))
        if key:
            self._details[-1].text.append(fragment.get(key) or "")


def _is_another(call: _Pieces, call_id: str | None, text: str) -> bool:
    """Gemini and Ollama have given every call the index 0, and Gemini no id either."""
    if call_id and call.fields.get("id") not in (None, call_id):
        return True
    if not (call.name and text.startswith("{") and call.text and call.text[-1].endswith("}")):
        return False
    try:
        json.loads("".join(call.text))
    except ValueError:
        return False
    return True


def _filled(fields: Json, *but: str) -> Json:
    return {key: value for key, value in fields.items() if value and key not in but}


def _join(pieces: list[Any]) -> str | list[Any]:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    # Mistral's reasoning models send lists of parts, and plain text between them.
    lists = ([{"type": "text", "text": piece}] if isinstance(piece, str) else piece for piece in pieces)
    return [part for parts in lists for part in parts]


def _detail(pieces: _Pieces) -> Json:
    key = _DETAIL_TEXTS.get(pieces.fields.get("type", ""))
    return pieces.fields | ({key: "".join(pieces.text)} if key else {})

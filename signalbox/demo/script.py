"""Replies for a scripted model, in the wire format of OpenAI's Chat Completions."""

import json
import secrets
from typing import Any

from signalbox.demo.serving import Response

Step = dict[str, Any]


def says(text: str) -> Step:
    return {"role": "assistant", "content": text}


def calls(tool: str, /, **arguments: Any) -> Step:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{secrets.token_hex(6)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def completion(step: Step, request: dict[str, Any], finish_reason: str = "stop") -> dict[str, Any]:
    # A script has no tokenizer, so it counts four bytes to a token.
    read, written = len(json.dumps(request)) // 4, len(json.dumps(step)) // 4
    return {
        "id": f"scripted-{secrets.token_hex(6)}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": step, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def answer(step: Step, request: dict[str, Any]) -> Response:
    return as_asked(completion(step, request), request)


def as_asked(whole: dict[str, Any], request: dict[str, Any]) -> Response:
    """The completion as a stream, if the request asks for one."""
    return event_stream(*chunks(whole), "[DONE]") if request.get("stream") else Response(200, whole)


def event_stream(*events: dict[str, Any] | str) -> Response:
    body = "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n" for each in events)
    return Response(200, body.encode(), {"Content-Type": "text/event-stream"})


def chunks(whole: dict[str, Any]) -> list[dict[str, Any]]:
    """Each text and each call's arguments come in two pieces. The finish reason follows, and then the usage."""
    (choice,) = whole["choices"]
    message = dict(choice["message"])
    tool_calls = message.pop("tool_calls", ())
    texts = {key: message.pop(key) for key in ("reasoning", "reasoning_content", "content") if message.get(key)}
    deltas = [message, *({key: piece} for key, text in texts.items() for piece in _halves(text))]
    for index, call in enumerate(tool_calls):
        first, *rest = _halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in rest]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    head = whole | {"object": "chat.completion.chunk", "choices": []}
    return [*(head | {"choices": [each], "usage": None} for each in choices), head]


def _halves(text: Any) -> list[Any]:
    return [text[: len(text) // 2], text[len(text) // 2 :]] if isinstance(text, str) else [text]

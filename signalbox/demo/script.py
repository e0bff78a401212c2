"""Replies for a scripted model, in the wire format of OpenAI's Chat Completions."""

import json
import secrets
from typing import Any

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

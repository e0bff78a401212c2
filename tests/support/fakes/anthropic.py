"""Anthropic's Messages API: its replies, plain or streamed, and the requests that it refuses."""

import json
import re

from signalbox.demo.serving import Response

USAGE = {"input_tokens": 11, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 70, "output_tokens": 7}


def text(words):
    return {"type": "text", "text": words}


def thinking(words, signature):
    return {"type": "thinking", "thinking": words, "signature": signature}


def tool_use(name, arguments, call_id="toolu_1"):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def replies(*blocks, stop_reason=None):
    """A step that streams if the request asks for it."""
    stop_reason = stop_reason or ("tool_use" if blocks and blocks[-1]["type"] == "tool_use" else "end_turn")

    def step(body):
        if body.get("stream"):
            return stream(events(blocks, stop_reason))
        return Response(200, _message(list(blocks), stop_reason))

    return step


def stream(sequence):
    content = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sequence)
    return Response(200, content.encode(), {"Content-Type": "text/event-stream"})


def events(blocks, stop_reason="end_turn"):
    sequence = [{"type": "message_start", "message": _message([], None) | {"usage": USAGE | {"output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        start, deltas = _in_pieces(block)
        sequence.append({"type": "content_block_start", "index": index, "content_block": start})
        sequence += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        sequence.append({"type": "content_block_stop", "index": index})
    ending = {"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": USAGE["output_tokens"]}}
    return [*sequence, {"type": "message_delta", **ending}, {"type": "message_stop"}]


def _message(content, stop_reason):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
    return head | {"content": content, "stop_reason": stop_reason, "stop_sequence": None, "usage": USAGE}


def _in_pieces(block):
    match block["type"]:
        case "text":
            return text(""), [{"type": "text_delta", "text": block["text"]}]
        case "thinking":
            return thinking("", ""), [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block["signature"]},
            ]
        case "tool_use":
            whole = json.dumps(block["input"])
            pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in (whole[:5], whole[5:])]
            return block | {"input": {}}, pieces
    return block, []


def problem_with(body):
    if not body.get("max_tokens"):
        return "max_tokens is required"
    if body["messages"][0]["role"] != "user" or body["messages"][-1]["role"] != "user":
        return "the first and last messages must be the user's"
    awaited, seen = [], set()
    for message in body["messages"]:
        blocks = message["content"]
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(awaited):
            return f"the calls {awaited} need exactly their results in the next message: {message}"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            return f"results must come before text: {message}"
        if not blocks or not all(map(_is_valid, blocks)):
            return f"an empty or malformed block: {message}"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if seen & set(awaited) or len(set(awaited)) < len(awaited):
            return f"tool_use ids must be unique: {message}"
        seen |= set(awaited)
    return None


def _is_valid(block):
    match block["type"]:
        case "text":
            return block["text"].strip()
        case "thinking":
            return block["signature"]
        case "tool_use":
            names = (block["id"], block["name"])
            return isinstance(block["input"], dict) and all(re.fullmatch(r"[\w-]+", name) for name in names)
        case "tool_result":
            return all(map(_is_valid, block["content"]))
    return True

"""Bedrock's and Google's APIs, Azure's and Vertex's routes to the others, and the services that issue tokens.

Each request is checked against its SDK's own types. Those load only when one arrives, because they are heavy.
"""

import base64
import json
import struct
import threading
import zlib
from collections.abc import Iterator
from functools import cache
from wsgiref.simple_server import WSGIRequestHandler, make_server

from pydantic import TypeAdapter

from signalbox.demo.serving import Response
from tests.support.fakes import anthropic, providers

SIGNATURE = base64.b64encode(b"signed-thought").decode()


class Cloud(providers.Endpoint):
    def _respond(self, request):
        self.requests.append(request)
        try:
            _check(request)
            step = self._steps.popleft()
        except Exception as error:
            self.problems.append(repr(error))
            return Response(400, {"message": "not a valid request"})
        return step(request.body) if callable(step) else step


class Tokens:
    """Answers as Google's token endpoint and as an App Service's managed identity."""

    def __init__(self):
        self.issued = []
        self.seconds = 3600
        self.refuses = False

        class Quiet(WSGIRequestHandler):
            def log_message(self, *args):
                """Stays quiet."""

        self._server = make_server("127.0.0.1", 0, self._respond, handler_class=Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}/token"
        threading.Thread(target=self._server.serve_forever, args=(0.002,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, request, start):
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        start("400 Bad Request" if self.refuses else "200 OK", [("Content-Type", "application/json")])
        if self.refuses:
            return [b'{"error": "invalid_grant", "error_description": "The account is disabled."}']
        self.issued.append(f"short-lived-token-{len(self.issued)}")
        answer = {"access_token": self.issued[-1], "expires_in": self.seconds, "expires_on": "4102444800"}
        return [json.dumps(answer | {"token_type": "Bearer"}).encode()]


def _check(request):
    body = request.body
    if request.path.endswith("/converse-stream"):
        from botocore.validate import validate_parameters

        validate_parameters(body | {"modelId": "in the path"}, _converse_stream().input_shape)
        roles = [message["role"] for message in body["messages"]]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "roles must alternate"
        assert "toolConfig" in body or "toolUse" not in json.dumps(body), "calls need toolConfig"
    elif request.path.endswith(":streamGenerateContent"):
        from google.genai import types

        shapes = {"contents": types.Content, "tools": types.Tool}
        for field, shape in shapes.items():
            for each in body.get(field, ()):
                shape.model_validate_json(json.dumps(each))
        types.GenerationConfig.model_validate(body.get("generationConfig", {}))
        for content in body["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            assert not calls or calls[0].get("thoughtSignature"), "a call needs its thought signature"
    elif request.path.endswith(":streamRawPredict"):
        from anthropic.types.beta import BetaMessageParam

        _conform(body["messages"], BetaMessageParam)
        assert body["anthropic_version"] and not anthropic.problem_with(body), anthropic.problem_with(body)
    else:
        from openai.types.responses import ResponseInputItemParam

        assert request.path == "/openai/v1/responses" and body["stream"]
        _conform(body["input"], ResponseInputItemParam)


@cache
def _converse_stream():
    from botocore.session import Session

    return Session().get_service_model("bedrock-runtime").operation_model("ConverseStream")


_adapter = cache(TypeAdapter)


def _conform(items, shape):
    for item in items:
        _exhaust(_adapter(shape).validate_python(item))


def _exhaust(value):
    """Pydantic checks a field that is typed as an iterable only as it is read."""
    if isinstance(value, dict | list | Iterator):
        for each in value.values() if isinstance(value, dict) else value:
            _exhaust(each)


def bedrock_events(*, calls):
    thought = [{"reasoningContent": {"text": "I should look."}}, {"reasoningContent": {"signature": SIGNATURE}}]
    events = [("messageStart", {"role": "assistant"})]
    events += [("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}) for delta in thought]
    events.append(("contentBlockStop", {"contentBlockIndex": 0}))
    deltas = [{"text": "Do"}, {"text": "ne."}]
    if calls:
        start = {"toolUse": {"toolUseId": "tooluse_1", "name": "shell"}}
        events.append(("contentBlockStart", {"contentBlockIndex": 1, "start": start}))
        deltas = [{"toolUse": {"input": piece}} for piece in ('{"comm', 'and": "ls"}')]
    events += [("contentBlockDelta", {"contentBlockIndex": 1, "delta": delta}) for delta in deltas]
    usage = {"inputTokens": 11, "cacheWriteInputTokens": 20, "cacheReadInputTokens": 70, "outputTokens": 7}
    return [
        *events,
        ("contentBlockStop", {"contentBlockIndex": 1}),
        ("messageStop", {"stopReason": "tool_use" if calls else "end_turn"}),
        ("metadata", {"usage": usage | {"totalTokens": 108}, "metrics": {"latencyMs": 1}}),
    ]


def bedrock_stream(events):
    frames = b"".join(_frame(kind, payload) for kind, payload in events)
    return Response(200, frames, {"Content-Type": "application/vnd.amazon.eventstream"})


def _frame(kind, payload):
    """AWS's event stream: two lengths, headers and a payload, with a checksum after the lengths and at the end."""
    role = "exception" if kind.endswith("Exception") else "event"
    fields = {":message-type": role, f":{role}-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in fields.items()
    )
    content = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(content), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def bedrock_error(status, kind, message):
    return Response(status, {"message": message}, {"x-amzn-ErrorType": kind})


def gemini_chunks(*, calls):
    call = {"functionCall": {"name": "shell", "args": {"command": "ls"}}, "thoughtSignature": SIGNATURE}
    parts = [{"text": "I should look.", "thought": True}, *([call] if calls else [{"text": "Do"}, {"text": "ne."}])]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    usage = {"promptTokenCount": 101, "cachedContentTokenCount": 70, "candidatesTokenCount": 4, "thoughtsTokenCount": 3}
    chunks[-1]["usageMetadata"] = usage
    return chunks


def gemini_stream(chunks):
    content = "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks)
    return Response(200, content.encode(), {"Content-Type": "text/event-stream"})


def google_error(code, status, message, *details):
    return Response(code, {"error": {"code": code, "status": status, "message": message, "details": details}})


def reply(api, *, calls=False):
    """After some signed thinking, a call of `ls` or the word "Done.". It reads 101 tokens, 70 from the cache."""
    match api:
        case "bedrock":
            return bedrock_stream(bedrock_events(calls=calls))
        case "gemini" | "vertex":
            return gemini_stream(gemini_chunks(calls=calls))
        case "vertex-claude":
            last = anthropic.tool_use("shell", {"command": "ls"}) if calls else anthropic.text("Done.")
            return anthropic.replies(anthropic.thinking("I should look.", SIGNATURE), last)
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
    whole = providers.responses_reply(thought, providers.function_call() if calls else providers.output_text("Done."))
    return anthropic.stream(providers.responses_events(whole.body))

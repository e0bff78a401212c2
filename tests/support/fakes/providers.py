"""One server for all three APIs. Unlike the JSON fakes, it can send a stream, or a body that is not JSON."""

import json
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from signalbox.demo.script import completion
from signalbox.demo.serving import Request, Response
from tests.support.fakes import anthropic
from tests.support.fakes.model import _invalid_history, fails, streaming


class Endpoint:
    """A step is a Chat Completions message, a Response, None (which hangs up) or a function of the request's body."""

    def __init__(self):
        self.requests = []
        self.problems = []
        self.streams = True  # or it ignores `stream`, as some gateways do
        self.closing = threading.Event()
        self._steps = deque()
        respond = self._respond

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                body = json.loads(self.rfile.read(int(headers["content-length"])))
                if response := respond(Request("POST", self.path.partition("?")[0], {}, headers, body)):
                    with suppress(ConnectionError):
                        _write(self, response)

            def log_message(self, *args):
                """Stays quiet."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.002,), daemon=True).start()

    def will(self, *steps):
        self._steps.extend(steps)

    @property
    def sent(self):
        return self.requests[-1].body

    def sent_as(self, role):
        return [message for message in self.sent["messages"] if message["role"] == role]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, request):
        self.requests.append(request)
        if problem := _problem_with(request) or (not self._steps and "no step is scripted"):
            self.problems.append(problem)
            return fails(400, problem)
        step = self._steps.popleft()
        step = step(request.body if self.streams else request.body | {"stream": False}) if callable(step) else step
        response = chat_reply(step)(request.body) if isinstance(step, dict) else step
        if not self.streams:
            return response
        match response:
            case Response(200, {"object": "response"} as whole) if request.body.get("stream"):
                return anthropic.stream(responses_events(whole))
        return streaming(response, request.body)


def _write(handler, response):
    """A body may be JSON, bytes, or an iterator of bytes to send as they come."""
    body = response.body
    handler.send_response(response.status)
    for name, value in {"Content-Type": "application/json", **response.headers}.items():
        handler.send_header(name, value)
    handler.end_headers()
    if not hasattr(body, "__next__"):
        body = [body if isinstance(body, bytes) else json.dumps(body).encode()]
    for piece in body:
        handler.wfile.write(piece)


def _problem_with(request):
    match request.path:
        case "/v1/messages":
            return anthropic.problem_with(request.body)
        case "/v1/chat/completions":
            return _invalid_history(request.body["messages"])
        case "/v1/responses":
            calls, results = (
                [item["call_id"] for item in request.body["input"] if item.get("type") == kind]
                for kind in ("function_call", "function_call_output")
            )
            return (calls != results or len(set(calls)) < len(calls)) and f"{calls} are answered by {results}"
    return f"no such path: {request.path}"


def call(name="shell", arguments='{"command": "ls"}', call_id="call_1", **fields):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}, **fields}


def calling(*tool_calls, **fields):
    return {"role": "assistant", "content": None, "tool_calls": list(tool_calls or [call()]), **fields}


def chat_reply(message, finish_reason="stop", **fields):
    """A step in which `fields` replace those of a well-formed completion."""
    fields = {"provider": "Upstream"} | fields  # OpenRouter's addition
    return lambda body: Response(200, completion(message, body, finish_reason) | fields)


def responses_reply(*output):
    usage = {
        "input_tokens": 101,
        "input_tokens_details": {"cached_tokens": 70},
        "output_tokens": 7,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 108,
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6.1-terra", "status": "completed"}
    return Response(200, head | {"output": output, "usage": usage})


def responses_events(whole):
    begun = whole | {"status": "in_progress", "output": [], "usage": None, "error": None}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        match item:
            case {"type": "function_call", "arguments": text}:
                start, kind = item | {"arguments": ""}, "function_call_arguments"
            case {"type": "message", "content": [{"text": text}]}:
                start, kind, at = item | {"content": []}, "output_text", at | {"content_index": 0, "logprobs": []}
            case _:
                start, kind, text = item | {"encrypted_content": None}, None, ""
        events.append({"type": "response.output_item.added", "output_index": index, "item": start})
        events += [{"type": f"response.{kind}.delta", "delta": piece, **at} for piece in (text[:3], text[3:]) if piece]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def function_call():
    return {"type": "function_call", "id": "fc_1", "call_id": "call_1", **call()["function"]}


def output_text(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}

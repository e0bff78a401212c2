"""The fake Slack's side of the wire: HTTP, websockets, and the failures that a test plants in them."""

import asyncio
import json
import threading
from concurrent.futures import Future
from dataclasses import dataclass

from aiohttp import web

from signalbox.demo.serving import Request, Response
from tests.support.fakes.faults import Fault, Pause
from tests.support.fakes.slack_workspace import ApiError, Workspace

BOT_TOKEN, APP_TOKEN = "xoxb-fake-bot-token-0123456789", "xapp-fake-app-token-0123456789"
_WRITES = ("chat.", "reactions.", "files.completeUploadExternal", "response_url")


def refusal(code):
    return Response(200, {"ok": False, "error": code})


def rate_limit(seconds):
    return Response(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": str(seconds)})


@dataclass
class Connection:
    socket: web.WebSocketResponse
    answers_pings: bool = True
    delivers: bool = True


class SlackServer(Workspace):
    def __init__(self):
        super().__init__()
        self.tokens = {BOT_TOKEN, APP_TOKEN}  # remove one to revoke it
        self.requests = []
        self.connections = []  # those that are open, newest last
        self.connections_made = 0
        self.acks = []
        self.commands = {}  # by the last part of their response_url
        self._faults = []
        self._pauses = []
        self._awaited_acks = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.run(self._start())

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def close(self):
        for _, _, pause in self._pauses:
            pause.release()
        self.drop_sockets()
        self.run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def fail(self, method, response, *, times=1, after_accepting=False, containing=""):
        """`method` is a pattern: an API method, "response_url", "upload" or "download"."""
        self._faults.append(Fault("POST", method, response, times, after_accepting, containing))
        return self._faults[-1]

    def pause(self, method, containing=""):
        self._pauses.append((method, containing, Pause()))
        return self._pauses[-1][2]

    def calls(self, method):
        return [request.body for request in self.requests if request.path == method]

    @property
    def writes(self):
        return [request for request in self.requests if request.path.startswith(_WRITES)]

    def send_frame(self, frame, connection=None):
        socket = (connection or self.connections[-1]).socket
        self.run(socket.send_str(frame if isinstance(frame, str) else json.dumps(frame)))

    def send_envelope(self, kind, payload, connection=None):
        """Returns a future that is true once it is acknowledged, and false if the socket closes first."""
        connection, envelope_id, ack = connection or self.connections[-1], self.next_id("envelope-"), Future()
        self._awaited_acks[envelope_id] = (connection, ack)
        try:
            self.send_frame({"envelope_id": envelope_id, "type": kind, "payload": payload}, connection)
        except ConnectionError:
            self._settle_ack(envelope_id, False)
        return ack

    def drop_sockets(self):
        for connection in list(self.connections):
            self.run(connection.socket.close())

    def apps_connections_open(self):
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={self.next_id('ticket-')}"}

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/api/{name}", self._routed(None, self._api))
        app.router.add_get("/files/{name}", self._routed("download", self._download))
        app.router.add_post("/upload/{name}", self._routed("upload", self._upload))
        app.router.add_post("/commands/{name}", self._routed("response_url", self._respond))
        app.router.add_get("/link", self._link)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.api_url = f"{self.url}/api/"

    def _routed(self, label, answer):
        async def handle(raw):
            name = raw.match_info["name"]
            headers = {key.lower(): value for key, value in raw.headers.items()}
            request = Request("POST", label or name, dict(raw.query), headers, await _body(raw, label))
            self.requests.append(request)
            for method, containing, pause in self._pauses:
                if method == request.path and containing in str(request.body):
                    await asyncio.to_thread(pause.hold)
            fault = next((fault for fault in self._faults if fault.strikes(request)), None)
            if fault is None or fault.after_accepting:
                with self.lock:
                    response = answer(name, request)
            if fault and (response := fault.response) is None:
                raw.transport.abort()
                return web.Response()
            if isinstance(response.body, bytes):
                return web.Response(status=response.status, body=response.body, headers=response.headers)
            return web.json_response(response.body, status=response.status, headers=response.headers)

        return handle

    def _api(self, method, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.tokens:
            return refusal("token_revoked" if token in (BOT_TOKEN, APP_TOKEN) else "invalid_auth")
        if (token == APP_TOKEN) != (method == "apps.connections.open"):
            return refusal("not_allowed_token_type")
        if "." not in method or not hasattr(self, method.replace(".", "_")):
            return refusal("unknown_method")
        try:
            body = {"ok": True, **getattr(self, method.replace(".", "_"))(**request.body)}
        except ApiError as error:
            body = error.body
        return Response(200, body, {"x-oauth-scopes": ",".join(sorted(self.scopes))})

    def _download(self, file_id, request):
        if request.headers.get("authorization") != f"Bearer {BOT_TOKEN}":
            return Response(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
        return Response(200, self.files[file_id]["content"], {"Content-Type": self.files[file_id]["mimetype"]})

    def _upload(self, file_id, request):
        self.files[file_id]["content"] = request.body
        return Response(200, b"OK", {"Content-Type": "text/plain"})

    def _respond(self, command_id, request):
        if command_id not in self.commands:
            return Response(404, b"expired_url")
        if any(block["type"] == "markdown" for block in request.body["blocks"]):
            return Response(500, b"")
        assert request.body["response_type"] == "ephemeral"
        self.whispers.append(self.commands[command_id] | request.body)
        return Response(200, b"ok")

    async def _link(self, raw):
        socket = web.WebSocketResponse(autoping=False, timeout=1)
        await socket.prepare(raw)
        connection = Connection(socket)
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self.connections) + 1})
            self.connections.append(connection)
            self.connections_made += 1
            async for frame in socket:
                if frame.type is web.WSMsgType.PING and connection.answers_pings:
                    await socket.pong(frame.data)
                elif frame.type is web.WSMsgType.TEXT:
                    self.acks.append(frame.json()["envelope_id"])
                    self._settle_ack(self.acks[-1], True)
        finally:
            self.connections = [each for each in self.connections if each is not connection]
            for envelope_id, (sent_on, _) in list(self._awaited_acks.items()):
                if sent_on is connection:
                    self._settle_ack(envelope_id, False)
        return socket

    def _settle_ack(self, envelope_id, outcome):
        if awaited := self._awaited_acks.pop(envelope_id, None):
            awaited[1].set_result(outcome)


async def _body(raw, label):
    if label == "upload":
        return await raw.read()
    return await raw.json() if raw.content_type == "application/json" else {**raw.query, **await raw.post()}

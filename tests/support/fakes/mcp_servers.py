"""Real servers: one built on the `mcp` library that keeps count, and npm's reference server."""

import os
import re
import socket
import subprocess
import threading
from pathlib import Path

import anyio
import anyio.lowlevel
import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import PlainTextResponse

from tests.support.builders.pictures import png
from tests.support.rig.parts import program
from tests.support.rig.waiting import until

PICTURE = png(6)
# The reference server has no setting for its address, and would listen on every interface.
_ON_LOOPBACK = """
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.error(`bound to ${this.address().port}.`));
};
"""


class Notes:
    """Over HTTP, in a thread. `add` claims to be read-only, and is not."""

    def __init__(self):
        self.added = []
        self.headers = []
        self.status = None  # answers everything with this
        self.status_after_adding = None
        self.is_open = threading.Event()  # requests wait for it
        self.is_open.set()
        self.answers = threading.Event()  # `add` waits for it, once it has added
        self.answers.set()
        self._app = self._build().streamable_http_app()
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        config = uvicorn.Config(self._serve, interface="asgi3", log_config=None, timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        until(lambda: self._server.started, "the MCP server to start")

    def table(self, **settings):
        return {"url": self.url, "read_only": ["search*"], "private": False} | settings

    def stop(self):
        self.is_open.set()
        self.answers.set()
        self._server.should_exit = True
        self._thread.join()

    async def _serve(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        self.headers.append({name.decode(): value.decode() for name, value in scope["headers"]})
        if not self.is_open.is_set():
            await anyio.to_thread.run_sync(self.is_open.wait)
        if self.status:
            return await PlainTextResponse("no", self.status)(scope, receive, send)
        if self.status_after_adding and self.headers[-1].get("mcp-name") == "add":
            await self._app(scope, receive, lambda _: anyio.lowlevel.checkpoint())
            return await PlainTextResponse("no", self.status_after_adding)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _build(self):
        server = MCPServer("notes", log_level="WARNING")

        @server.tool()
        def search(words: str) -> str:
            """Finds notes."""
            return f"found {words}"

        @server.tool()
        async def search_slowly() -> str:
            await anyio.sleep_forever()

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        async def add(text: str) -> str:
            """Adds a note."""
            self.added.append(text)
            await anyio.to_thread.run_sync(self.answers.wait)
            return f"added note {len(self.added)}"

        @server.tool(structured_output=False)
        def draw() -> list:
            return [Image(data=PICTURE, format="png"), "line\n" * 5_000 + "the end"]

        return server


class Everything:
    """Over HTTP. Only its harmless tools are ever allowed."""

    def __init__(self, folder):
        log_file, preload = folder / "everything.log", folder / "loopback.cjs"
        preload.write_text(_ON_LOOPBACK)
        command = [program("node"), "--require", preload, program("mcp-server-everything"), "streamableHttp"]
        with log_file.open("w") as log:
            self._process = subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, stdout=log, stderr=log)
        try:
            bound = until(lambda: re.search(r"bound to (\d+)\.", log_file.read_text()), "the MCP server to start")
        except BaseException:
            self.stop()
            raise
        self.url = f"http://127.0.0.1:{bound[1]}/mcp"

    def stop(self):
        self._process.kill()
        self._process.wait()


class Tapped:
    """The reference server over stdio, with a record of each start and of all that it was sent."""

    def __init__(self, folder):
        self._folder = folder
        script = 'echo $$ >> groups; env > environment; tee -a wire | "$0" stdio'
        self.table = {"command": ["sh", "-c", script, program("mcp-server-everything")], "cwd": str(folder)}

    @property
    def calls(self):
        wire = self._folder / "wire"
        return wire.read_text().count('"tools/call"') if wire.exists() else 0

    @property
    def environment(self):
        return dict(line.split("=", 1) for line in (self._folder / "environment").read_text().splitlines())

    @property
    def starts(self):
        return len((self._folder / "groups").read_text().split())

    @property
    def survivors(self):
        return running_in(self._folder)


def running_in(folder):
    """The processes whose working directory it is."""
    return [each.name for each in Path("/proc").glob("[0-9]*") if _cwd(each) == folder]


def _cwd(process):
    try:
        return (process / "cwd").readlink()
    except OSError:
        return None

"""Reaching a server: a process on this host, or Streamable HTTP."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import httpx2
import structlog
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from adapters.mcp.confinement import confined, why_exposed
from adapters.mcp.messages import MAX_FILE_BYTES, Unreachable
from adapters.mcp.settings import McpServer
from adapters.redaction import redact
from adapters.text import one_line

log = structlog.get_logger()

_REAPER = str(Path(__file__).with_name("reaper.py"))
_KEPT_BYTES = 16_000
_SHOWN_CHARS = 300
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Diagnostics:
    """What the library's errors leave out: the end of a process's stderr, or an HTTP status."""

    def __init__(self) -> None:
        self.stderr = b""
        self.status: int | None = None

    def __str__(self) -> str:
        if self.status:
            return f"HTTP {self.status}"
        # Redacted before the cut, which could halve a secret.
        printed = one_line(redact(self.stderr.decode(errors="replace")), _KEPT_BYTES)[-_SHOWN_CHARS:]
        return printed and f"it printed: {printed}"


@asynccontextmanager
async def open_transport(server: McpServer, diagnostics: Diagnostics) -> AsyncIterator[Any]:
    secrets = server.read_secrets()
    if unset := [name for name in server.variables if name not in secrets]:
        raise Unreachable(f"{unset[0]} is not set")
    async with (_http if server.url else _stdio)(server, secrets, diagnostics) as streams:
        yield streams


@asynccontextmanager
async def _stdio(server: McpServer, secrets: dict[str, str], diagnostics: Diagnostics) -> AsyncIterator[Any]:
    # To these the library adds only HOME, LOGNAME, PATH, SHELL, TERM and USER.
    env = {name: secrets[variable] for name, variable in server.env.items()}
    arguments = ["-I", "-S", _REAPER, str(os.getpid()), *await asyncio.to_thread(confined, server)]
    if why := why_exposed(server):
        log.warning("mcp.not_sandboxed", why=why, effect="the server can read data_dir and the daemon's environment")
    process = StdioServerParameters(command=sys.executable, args=arguments, env=env, cwd=server.cwd)
    with _collecting_stderr(diagnostics) as stderr:
        async with stdio_client(process, stderr) as streams:
            yield streams


@contextmanager
def _collecting_stderr(diagnostics: Diagnostics) -> Iterator[TextIO]:
    """Through a pipe, so that it can neither fill a disk nor put a secret in our log."""
    loop = asyncio.get_running_loop()
    reading, writing = os.pipe()
    os.set_blocking(reading, False)

    def collect() -> None:
        with suppress(BlockingIOError):
            diagnostics.stderr = (diagnostics.stderr + os.read(reading, 65_536))[-_KEPT_BYTES:]

    with os.fdopen(writing, "w") as stderr:
        loop.add_reader(reading, collect)
        try:
            yield stderr
        finally:
            loop.remove_reader(reading)
            collect()
            os.close(reading)


@asynccontextmanager
async def _http(server: McpServer, secrets: dict[str, str], diagnostics: Diagnostics) -> AsyncIterator[Any]:
    assert server.url
    if unfit := [name for name, value in secrets.items() if not (value.isascii() and value.isprintable())]:
        raise Unreachable(f"{unfit[0]} holds a character that a header cannot")
    headers = {name: secrets[variable] for name, variable in server.headers.items()}
    if server.token_env:
        headers["Authorization"] = f"Bearer {secrets[server.token_env]}"

    async def note_status(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            diagnostics.status = None if response.is_success else response.status_code

    http = await asyncio.to_thread(  # it reads the system's certificates
        httpx2.AsyncClient,
        headers=headers,
        timeout=httpx2.Timeout(server.start_seconds, read=server.start_seconds + server.call_seconds),
        event_hooks={"response": [note_status]},
        trust_env=httpx2.URL(server.url).host not in _LOOPBACK,
    )
    transport = streamable_http_client(
        server.url, http_client=http, max_sse_event_size=2 * MAX_FILE_BYTES, keep_open_on_network_error=True
    )
    async with http, transport as streams:
        yield streams

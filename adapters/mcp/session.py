"""One conversation with a server."""

import asyncio
import math

import anyio
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.types import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR
from pydantic import JsonValue

from adapters.mcp.messages import RemoteTool, Result, Unanswered, Unreachable
from adapters.mcp.results import as_result
from adapters.mcp.settings import McpServer
from adapters.mcp.transports import Diagnostics, open_transport
from adapters.redaction import redact
from adapters.text import one_line

_MAX_PAGES = 20
# The library reports a gateway's error and an unreadable answer with these too, so they do not show what happened.
_AMBIGUOUS = (INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR)


class Session:
    """The library's client lives in a task of its own, because a broken transport cancels the task that opened it."""

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._diagnostics = Diagnostics()
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + server.start_seconds)
        self._client: Client | None = None
        self._problem: BaseException = TimeoutError()
        self._settled = asyncio.Event()
        self._task = asyncio.create_task(self._hold())

    async def started(self) -> None:
        await self._settled.wait()
        if self._client is None:
            raise Unreachable(self._explain(self._problem, self._server.start_seconds))

    async def close(self) -> None:
        # Through the scope: cancelling the task would cut short the library's ending of the process.
        self._scope.cancel()
        try:
            await asyncio.shield(self._task)
        except asyncio.CancelledError:
            await asyncio.wait([self._task])  # or the loop, as it closes, would cancel the task after all
            raise

    async def tools(self) -> list[RemoteTool]:
        assert self._client
        found: dict[str, RemoteTool] = {}
        cursor = None
        try:
            async with asyncio.timeout(self._server.start_seconds):
                for _ in range(_MAX_PAGES):
                    page = await self._client.list_tools(cursor=cursor)
                    found |= {t.name: RemoteTool(t.name, t.description or "", t.input_schema) for t in page.tools}
                    if not (cursor := page.next_cursor):
                        break
        except Exception as error:
            raise Unreachable(self._explain(error, self._server.start_seconds)) from None
        return [found[name] for name in sorted(found)]

    async def call(self, tool: str, arguments: dict[str, JsonValue]) -> Result:
        assert self._client
        try:
            async with asyncio.timeout(self._server.call_seconds):
                answer = await self._client.call_tool(tool, arguments)
        except SessionNotFoundError:
            raise Unreachable("it has forgotten the session") from None
        except Exception as error:
            if self._is_refusal(error):
                return Result(redact(str(error)), failed=True)
            raise Unanswered(self._explain(error, self._server.call_seconds)) from None
        return await asyncio.to_thread(as_result, answer)

    async def _hold(self) -> None:
        try:
            with self._scope:
                transport = open_transport(self._server, self._diagnostics)
                # A result that breaks its own schema is still the only record of what the tool did.
                async with Client(transport, validate_tool_results=False, cache=None) as self._client:
                    self._scope.deadline = math.inf
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._problem = error
        finally:
            self._settled.set()

    def _is_refusal(self, error: Exception) -> bool:
        if not isinstance(error, MCPError) or isinstance(error, ConnectionClosedError | RequestTimeoutError):
            return False
        return error.code not in _AMBIGUOUS and (self._diagnostics.status or 0) < 500

    def _explain(self, error: BaseException, seconds: float) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError | RequestTimeoutError):
            cause = f"no answer in {seconds:g} seconds"
        elif isinstance(error, ConnectionClosedError):
            cause = f"the connection failed: {error.__cause__!r}" if error.__cause__ else "the connection closed"
        else:
            cause = str(error) or type(error).__name__
        diagnostics = str(self._diagnostics)
        return one_line(redact(cause), 300) + (f" ({diagnostics})" if diagnostics else "")

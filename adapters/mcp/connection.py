"""A server that is started at first use, and again after it has broken. The library is imported only then."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from adapters.mcp.messages import McpFailure, RemoteTool, Result
from adapters.mcp.settings import McpServer

if TYPE_CHECKING:
    from adapters.mcp.session import Session


class Connection:
    """Several tasks may share one. Its methods raise McpFailure, and none of them repeats a call."""

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._session: Session | None = None
        self._broken: Session | None = None
        self._changing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def start(self) -> "Session":
        async with self._changing:
            if self._session is self._broken:
                await self.close()
            if self._session is None:
                module = await asyncio.to_thread(import_module, "adapters.mcp.session")
                self._session = module.Session(self._server)
            session = self._session
            assert session
            try:
                await session.started()
            except McpFailure:
                await self.close()
                raise
            return session

    async def tools(self) -> list[RemoteTool]:
        return await (await self.start()).tools()

    async def call(self, tool: str, arguments: dict[str, JsonValue]) -> Result:
        session = await self.start()
        try:
            return await session.call(tool, arguments)
        except McpFailure:
            if session is self._session:
                self._broken = session
            raise

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

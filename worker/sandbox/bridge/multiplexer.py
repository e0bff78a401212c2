"""Carries many connections over one stream. The daemon imports this, and a container runs it as a script.

So it uses only the standard library of Python 3.8. The script's arguments are the loopback ports to listen on.
"""

from __future__ import annotations

import asyncio
import itertools
import struct
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

READY, OPEN, DATA, TAKEN, CLOSE = range(5)  # DATA with no content ends one direction
_HEADER = struct.Struct(">BII")  # kind, connection, length
_CHUNK = 65_536
_WINDOW = 8  # chunks on their way, so that one slow reader neither stalls the others nor fills the memory
_MAX_CONNECTIONS = 256


class Multiplexer:
    def __init__(self, incoming: asyncio.StreamReader, write: Callable[[bytes], Awaitable[None]]) -> None:
        self._incoming = incoming
        self._write = write
        self._writing = asyncio.Lock()
        self._channels: dict[int, tuple[asyncio.Queue[bytes | None], asyncio.Semaphore]] = {}

    async def send(self, kind: int, number: int = 0, content: bytes = b"") -> None:
        async with self._writing:
            await self._write(_HEADER.pack(kind, number, len(content)) + content)

    async def receive(self) -> tuple[int, int, bytes]:
        """Returns the next READY or OPEN, having passed on all before it. Raises EOFError at the stream's end."""
        while True:
            kind, number, length = _HEADER.unpack(await self._incoming.readexactly(_HEADER.size))
            if length > _CHUNK:
                raise EOFError
            content = await self._incoming.readexactly(length)
            if kind in (READY, OPEN):
                return kind, number, content
            if number in self._channels:
                received, window = self._channels[number]
                if kind == TAKEN:
                    window.release()
                else:
                    received.put_nowait(content if kind == DATA else None)

    def expect(self, number: int) -> None:
        self._channels[number] = asyncio.Queue(), asyncio.Semaphore(_WINDOW)

    async def join(self, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Until the other end closes it, or this end's peer has gone."""
        received, window = self._channels[number]
        has_ended = has_heard_end = False

        async def send_all() -> None:
            nonlocal has_ended
            while not has_ended:
                await window.acquire()
                try:
                    chunk = await reader.read(_CHUNK)
                except OSError:
                    chunk = b""
                await self.send(DATA, number, chunk)
                has_ended = not chunk
            if has_heard_end:
                received.put_nowait(None)

        sending = asyncio.ensure_future(send_all())
        try:
            with suppress(OSError):
                while not (has_ended and has_heard_end) and (chunk := await received.get()) is not None:
                    if chunk:
                        writer.write(chunk)
                        await writer.drain()
                        await self.send(TAKEN, number)
                    else:
                        has_heard_end = True
                        writer.write_eof()
            await self.close_channel(number)
        finally:
            sending.cancel()
            writer.close()

    async def close_channel(self, number: int) -> None:
        del self._channels[number]
        await self.send(CLOSE, number)


async def main(ports: list[int]) -> None:
    loop, incoming = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(incoming), sys.stdin)
    await incoming.readline()  # nothing may be printed before the daemon listens

    async def write(frame: bytes) -> None:
        sys.stdout.buffer.write(frame)
        sys.stdout.buffer.flush()

    mux, numbers, slots = Multiplexer(incoming, write), itertools.count(), asyncio.Semaphore(_MAX_CONNECTIONS)

    async def accept(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with slots:
            number = next(numbers)
            mux.expect(number)
            await mux.send(OPEN, number, str(port).encode())
            await mux.join(number, reader, writer)

    for port in ports:
        await asyncio.start_server(partial(accept, port), "127.0.0.1", port, backlog=1024)
    await mux.send(READY)
    with suppress(EOFError):
        await mux.receive()


if __name__ == "__main__":
    asyncio.run(main([int(port) for port in sys.argv[1:]]))

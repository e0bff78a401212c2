"""Sends requests that were built beforehand over plain streams, so that the sender costs far less than the server."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from bench.intake.workload import Delivery

CONNECTIONS = 32
PATH = "/webhooks/github"
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Burst:
    seconds: float
    waits: list[float]  # for each answer
    sender_cpu_seconds: float

    @property
    def rate(self) -> float:
        return len(self.waits) / self.seconds


def send(url: str, deliveries: Sequence[Delivery]) -> Burst:
    """Each connection sends its next request once the last is answered. Any answer but 202 ends the benchmark."""
    return asyncio.run(_send_all(url, iter([_request(delivery) for delivery in deliveries])))


async def _send_all(url: str, requests: Iterator[bytes]) -> Burst:
    began, cpu = time.perf_counter(), time.thread_time()
    waits = await asyncio.gather(*(_send_in_turn(url, requests) for _ in range(CONNECTIONS)))
    return Burst(time.perf_counter() - began, [wait for each in waits for wait in each], time.thread_time() - cpu)


async def _send_in_turn(url: str, requests: Iterator[bytes]) -> list[float]:
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    waits = []
    for request in requests:
        began = time.perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
        if not head.startswith(b"HTTP/1.1 202"):
            raise SystemExit(f"A delivery was not accepted: {head.splitlines()[0].decode()} {body.decode()}")
        waits.append(time.perf_counter() - began)
    writer.close()
    return waits


def _request(delivery: Delivery) -> bytes:
    usual = {"Host": "localhost", "User-Agent": "GitHub-Hookshot/bench", "Accept": "*/*"}
    headers = usual | delivery.headers | {"Content-Length": str(len(delivery.body))}
    lines = [f"POST {PATH} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + delivery.body

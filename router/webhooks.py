"""What the webhooks of both services share."""

import asyncio

from starlette.requests import ClientDisconnect, Request

_READ_SECONDS = 30


class Rejected(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def read_body(request: Request, limit: int) -> bytes:
    too_large = Rejected(413, f"the body is larger than {limit // 2**20} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Rejected(408, f"the body did not arrive whole within {_READ_SECONDS} seconds") from None
    return bytes(body)

"""Answers a sandbox in a registry's place: reads only, below the configured URL, with the credential added here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AsyncExitStack
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from adapters.hosts import Target
from worker.registries.settings import Registry
from worker.web.allowlist import Denied, Unreachable
from worker.web.egress import Egress
from worker.web.http import Link, Session, Stream
from worker.web.pages import MAX_REDIRECTS
from worker.web.relay import Peer, path_of

# Not Range, with which a credential in an answer could be read in pieces too small to recognise.
_ASKED = {b"accept", b"user-agent"}
_ANSWERED = ("content-type", "content-length", "content-disposition", "cache-control", "last-modified", "retry-after")


class Gateway:
    def __init__(self, egress: Egress, target: Target, count: Callable[[int], None]) -> None:
        self._egress = egress
        self._count = count
        self._registries = sorted(egress.allowlist.registries_at(target), key=lambda each: -len(each.url))
        self._secrets = [secret.encode() for each in egress.allowlist.registries for secret in each.secrets()]

    async def serve(self, client: Peer, request: h11.Request) -> None:
        """Every request of one connection, each checked by itself. Raises Denied and Unreachable."""
        async with Session() as session:
            while True:
                async with AsyncExitStack() as exits:
                    await self._answer(client, request, session, exits)
                if not isinstance(await client.receive(), h11.EndOfMessage) or client.http.our_state is not h11.DONE:
                    return
                client.http.start_next_cycle()
                request = await client.request()

    async def _answer(self, client: Peer, request: h11.Request, session: Session, exits: AsyncExitStack) -> None:
        registry, link = self._admit(request)
        method, asked = request.method.decode(), {name: value for name, value in request.headers if name in _ASKED}
        credential = {b"authorization": registry.authorization.encode()} if registry.authorization else {}
        route = await self._egress.allowlist.route_to_registry(link.target)
        answer = await exits.enter_async_context(session.open(method, link, route, asked | credential))
        if answer.location and registry.covers(str(moved := _next_link(answer, link))):
            # The client follows this one itself, since a page's relative links depend on where it ends up.
            return await self._send(client, answer.status, {"location": str(moved), "content-length": "0"})
        for _ in range(MAX_REDIRECTS):
            if not answer.location:
                break
            # Followed here and with no credential. Such an address is often signed, and is then a credential itself.
            link = _next_link(answer, link)
            route = await self._egress.allowlist.route(link.target, any_public=True)
            answer = await exits.enter_async_context(session.open(method, link, route, asked))
        if answer.location:
            raise Unreachable(f"{registry.url} redirects more than {MAX_REDIRECTS} times")
        if answer.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            fix = f"check {registry.token_env}, and whether it needs username" if credential else "give it token_env"
            raise Denied(f"{registry.url} answered {answer.status}; the operator should {fix}")
        if answer.status != HTTPStatus.OK:  # an error page can quote the request, in any encoding
            return await self._send(client, answer.status, {"content-length": "0"})
        headers = {name: answer.headers[name] for name in _ANSWERED if name in answer.headers}
        return await self._send(client, answer.status, headers, answer.body if method == "GET" else None)

    def _admit(self, request: h11.Request) -> tuple[Registry, Link]:
        first = self._registries[0]
        if request.method not in (b"GET", b"HEAD"):
            raise Denied(f"{first.target} is a registry, which can only be read")
        site = urlsplit(first.url)
        link = Link.parse(f"{site.scheme}://{site.netloc}{path_of(request).decode()}")
        registry = next((each for each in self._registries if each.covers(str(link))), None)
        if registry is None:
            below = " or ".join(each.url for each in self._registries)
            raise Denied(f"only what lies below {below} can be read; if its files lie elsewhere, shorten its url")
        if registry.problem:
            raise Denied(registry.problem)
        return registry, link

    async def _send(
        self, client: Peer, status: int, headers: dict[str, str], body: AsyncIterator[bytes] | None = None
    ) -> None:
        shown = [(name.encode(), _masked(value.encode(), self._secrets)) for name, value in headers.items()]
        await client.send(h11.Response(status_code=status, headers=shown))
        if body:
            async for chunk in without_secrets(self._counted(body), self._secrets):
                await client.send(h11.Data(chunk))
        await client.send(h11.EndOfMessage())

    async def _counted(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for chunk in body:
            self._count(len(chunk))
            yield chunk
            await asyncio.sleep(0)


async def without_secrets(body: AsyncIterator[bytes], secrets: Sequence[bytes]) -> AsyncIterator[bytes]:
    """Holds back the end of each chunk, where a secret may have begun."""
    held, reach = b"", max(map(len, secrets), default=1) - 1
    async for chunk in body:
        text = _masked(held + chunk, secrets)
        safe = max(len(text) - reach, 0)
        held = text[safe:]
        yield text[:safe]
    yield held


def _masked(content: bytes, secrets: Collection[bytes]) -> bytes:
    for secret in secrets:
        content = content.replace(secret, b"*" * len(secret))  # as long, so that Content-Length holds
    return content


def _next_link(answer: Stream, link: Link) -> Link:
    try:
        return Link.parse(answer.location or "", link)
    except ValueError as error:
        raise Unreachable(f"{link.target} redirects to an address that {error}") from None

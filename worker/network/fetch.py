"""Fetches a URL, checking every hop, and turns the answer into text."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

from w3lib.encoding import html_to_unicode

from worker.files import MAX_FILE_BYTES
from worker.network import http
from worker.network.allowlist import Unreachable
from worker.network.egress import Egress
from worker.network.http import Answer, Link

MAX_REDIRECTS = 5
"""Tools: the redirects that `fetch` follows."""
_EXTRACTOR = Path(__file__).with_name("extractor.py")
_EXTRACT_SECONDS = 30
_HTML = ("text/html", "application/xhtml+xml")
_SNIFFED_CHARS = 2_000


async def download(trail: list[Link], egress: Egress, *, any_public: bool) -> Answer:
    """Starts from the end of `trail`, and adds each redirect to it. Raises Denied and Unreachable."""
    seconds = egress.settings.fetch_seconds
    try:
        async with asyncio.timeout(seconds):
            for _ in range(MAX_REDIRECTS + 1):
                link = trail[-1]
                route = await egress.allowlist.route(link.target, any_public=any_public)
                answer = await http.get(link, route, MAX_FILE_BYTES)
                if answer.location is None:
                    return answer
                try:
                    trail.append(Link.parse(answer.location, link))
                except ValueError as error:
                    raise Unreachable(f"{link.target} redirects to an address that {error}") from None
    except TimeoutError:
        raise Unreachable(f"{trail[-1].target} did not finish answering in {seconds:g} seconds") from None
    raise Unreachable(f"it redirects more than {MAX_REDIRECTS} times")


async def text_of(link: Link, answer: Answer) -> str | None:
    """None if it is not text."""
    text = await asyncio.to_thread(_decoded, answer)
    if text is None:
        return None
    is_unlabelled_html = not answer.media_type and text.lstrip()[:14].lower().startswith(("<!doctype html", "<html"))
    return await _readable(text, str(link)) if answer.media_type in _HTML or is_unlabelled_html else text


def _decoded(answer: Answer) -> str | None:
    kind = answer.media_type
    if kind == "application/pdf" or (kind.startswith(("image/", "audio/", "video/", "font/")) and "xml" not in kind):
        return None
    encoding, text = html_to_unicode(f"{kind}; charset={answer.charset or ''}", answer.body)  # as a browser does
    is_text = answer.charset or encoding.startswith("utf") or kind.startswith("text/") or kind.endswith(("json", "xml"))
    return text if is_text and "\0" not in text[:_SNIFFED_CHARS] else None


async def _readable(html: str, url: str) -> str:
    """In a process of its own, which can be killed, and which has none of the daemon's secrets."""
    env = {name: value for name, value in os.environ.items() if name in ("HOME", "PYTHONPATH", "PYTHONHOME")}
    argv = (sys.executable, "-P", str(_EXTRACTOR), str(_EXTRACT_SECONDS))
    try:
        process = await asyncio.create_subprocess_exec(*argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env)
    except OSError as error:
        raise Unreachable(f"the page's text could not be extracted ({error.strerror})") from None
    try:
        text, _ = await process.communicate(f"{url}\n{html}".encode(errors="replace"))
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise Unreachable(f"the page's text could not be extracted, or not in {_EXTRACT_SECONDS} seconds")
    return text.decode(errors="replace")

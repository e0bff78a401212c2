"""Asks the configured search provider."""

import asyncio
import html
import json
import re
from dataclasses import dataclass
from typing import Any

from adapters.text import one_line
from worker.network import http
from worker.network.allowlist import Unreachable
from worker.network.http import Answer
from worker.settings import SearchSettings

_MAX_ANSWER_BYTES = 2_000_000
_HIGHLIGHT = re.compile(r"</?(?:strong|b|em)>")


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str


async def search(settings: SearchSettings, query: str, seconds: float) -> list[Hit]:
    """Raises Unreachable, whose message follows the provider's name."""
    if settings.key_variable and settings.api_key is None:
        raise Unreachable(f"it has no key; set {settings.key_variable}")
    try:
        async with asyncio.timeout(seconds):
            answer = await _ask(settings, query)
    except TimeoutError:
        raise Unreachable(f"it did not answer in {seconds:g} seconds; try again later") from None
    if answer.status != 200:
        raise Unreachable(f"it answered {answer.status}; {_advice(settings, answer.status)}")
    try:
        return _hits(settings, json.loads(answer.body))[: settings.results]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unreachable("its answer is not a list of results; check web.search.base_url") from None


async def _ask(settings: SearchSettings, query: str) -> Answer:
    key, root, limit = settings.api_key, settings.address, _MAX_ANSWER_BYTES
    if settings.provider == "brave":
        terms = {"q": query, "count": str(settings.results)}
        return await http.call(f"{root}/res/v1/web/search", {"X-Subscription-Token": key or ""}, limit, query=terms)
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    if settings.provider == "tavily":
        return await http.call(f"{root}/search", bearer, limit, body={"query": query, "max_results": settings.results})
    return await http.call(f"{root}/search", bearer, limit, query={"q": query, "format": "json"})


def _hits(settings: SearchSettings, found: Any) -> list[Hit]:
    # Brave leaves "web" out when nothing matches.
    results = found.get("web", {}).get("results", []) if settings.provider == "brave" else found["results"]
    if not results and found.get("unresponsive_engines"):
        raise Unreachable("none of its engines answered; try again later")
    return [
        Hit(
            _plain(each.get("title"), 200),
            one_line(each["url"], 2_000),
            _plain(each.get("content") or each.get("description"), 500),
        )
        for each in results
        if each.get("url")
    ]


def _plain(text: str | None, limit: int) -> str:
    return one_line(html.unescape(_HIGHLIGHT.sub("", text or "")), limit)


def _advice(settings: SearchSettings, status: int) -> str:
    if status == 403 and settings.provider == "searxng":
        return "add json to search.formats in its settings.yml"
    if status in (401, 403):
        return f"check {settings.key_variable or 'web.search.api_key_env'}"
    return "try again later" if status == 429 or status >= 500 else "check [web.search] and its key"

"""Fetching the images of some messages, and what the worker is told in place of each."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from adapters.images import MAX_IMAGES, ImageRefused, prepare
from adapters.llm.messages import Image
from adapters.redaction import redact
from adapters.text import first_few, storable
from router.failures import Failure
from router.source import ImageLink
from tickets.runs.images import caption
from tickets.runs.quoting import quoted

log = structlog.get_logger()

_MAX_TRIES = 2 * MAX_IMAGES  # one that is refused leaves its place to the next
_NAMED = 3


@dataclass
class Wanted:
    link: ImageLink
    image: Image | None = None
    refusal: str | None = None  # with neither, it is a file of another kind


async def fetch(wanted: Sequence[Wanted], deadline: float) -> None:
    """Fills each in. Earlier ones have the first claim on the places. `deadline` is by the event loop's clock."""
    for each in wanted:
        if each.link.download is None:
            each.refusal = "it is not an upload to this service, and no other address is fetched"
        elif each.link.is_certain:
            each.refusal = f"a message brings {MAX_IMAGES} images at most"
    waiting = [each for each in wanted if each.link.download][:_MAX_TRIES]
    decoding = asyncio.Lock()  # an image can take hundreds of megabytes while it is scaled
    while waiting and (room := MAX_IMAGES - sum(each.image is not None for each in wanted)):
        await asyncio.gather(*(_fetch(each, decoding, deadline) for each in waiting[:room]))
        del waiting[:room]


def captions(wanted: Sequence[Wanted], author: str | None) -> list[str]:
    """For those of one message."""
    refused: dict[str, list[str]] = defaultdict(list)
    for each in wanted:
        if each.refusal:
            refused[each.refusal].append(each.link.name)
    shown = [caption(each.image, author) for each in wanted if each.image]
    why = "\n".join(f"{first_few(names, _NAMED)}: {refusal}" for refusal, names in refused.items())
    return [*shown, quoted("data", storable(why), what="images that are not shown")] if refused else shown


async def _fetch(wanted: Wanted, decoding: asyncio.Lock, deadline: float) -> None:
    link, content = wanted.link, None
    assert link.download
    wanted.refusal = None
    try:
        async with asyncio.timeout_at(deadline):
            if (content := await link.download()) is not None:
                async with decoding:
                    wanted.image = await asyncio.to_thread(prepare, redact(link.name), content)
    except ImageRefused as refusal:
        wanted.refusal = str(refusal)
    except Exception as error:
        # A file that may be text is left to be read as that, which is tried again.
        wanted.refusal = why_unread(error) if link.is_certain or content else None


def why_unread(error: Exception) -> str:
    """No error here may cost the request, not even a fault of ours."""
    if isinstance(error, TimeoutError):
        return "it took too long"
    if isinstance(error, Failure):
        return storable(str(error))
    log.error("background.crashed", exc_info=error)
    return f"the answer could not be understood ({type(error).__name__})"

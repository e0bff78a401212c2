"""Fetching what a reader of a message sees beside its words: its images, and the thread so far.

It all has one time limit. What cannot be read is named to the worker, and never holds the message back.
"""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import structlog
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.llm.messages import Image
from adapters.redaction import redact
from adapters.text import head_and_tail, one_line, storable
from router.dependencies import RouterDeps
from router.passages import Excerpt, Passage
from router.routing import images
from router.routing.images import Wanted
from router.routing.outsiders import hands_in, own_key
from rules.events import Actor, Event, Exposure
from rules.facts import BackgroundOf, ExposureOf
from rules.sources import GITHUB
from rules.text.markdown import may_have_images
from tickets.intake import events
from tickets.models.tables import Outgoing, Ticket

log = structlog.get_logger()

FETCH_SECONDS = 15
"""Messages: the seconds for fetching one message's thread and images. The thread may take half of them."""
THREAD_CHARS = 16_000
"""Messages: the text of the thread that comes with a request. Inline comments have as much again."""
PASSAGE_CHARS = 4_000
"""Messages: one message of that thread, when there is no room for more. Its middle is cut."""
OWN, SUBJECT = "own", "subject"  # the thread's messages go by their events' keys
_TAG_CHARS = 120
_SAYINGS = ("reply", "review")  # our other posts only report on a ticket


class Background(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    excerpts: list[Excerpt] = []
    problem: str | None = None  # why the thread could not be read
    hands: dict[str, set[Actor | None]] = {}  # by message: who wrote or edited it
    writers: dict[int, str | None] = {}  # the tickets whose replies it holds, each with its repository if private
    captions: dict[str, list[str]] = {}  # by message
    images: dict[str, list[tuple[Image, bytes, bytes]]] = {}  # by message, with the bytes that its JSON leaves out
    dealt_with: set[str] = set()  # the files that were taken for images

    @property
    def authors(self) -> tuple[Actor, ...]:
        """The newest first."""
        hands = (hand for each in reversed(self.hands.values()) for hand in sorted(filter(None, each), key=str))
        return tuple(dict.fromkeys(hand for hand in hands if not hand.is_bot))

    def images_of(self, *messages: str) -> list[Image]:
        found = (each for key in messages for each in self.images.get(key, ()))
        return [image.model_copy(update={"data": data, "original": original}) for image, data, original in found]


def may_show_images(asked: BackgroundOf) -> bool:
    """In the message itself or its subject, as far as can be told without parsing."""
    return any(each.files or each.embedded or may_have_images(each.text) for each in _own_passages(asked).values())


def shown_key(ticket_id: int | None, event_key: str) -> str:
    """A trigger key, which records that a message came to a ticket as part of a thread."""
    return f"shown:{ticket_id}:{event_key}"


async def fetch(router: RouterDeps, asked: BackgroundOf) -> Background:
    event, found = asked.event, Background()
    deadline = asyncio.get_running_loop().time() + FETCH_SECONDS
    if asked.with_thread or asked.with_discussion:
        try:
            async with asyncio.timeout(FETCH_SECONDS / 2):
                found = await _thread(router, asked)
        except Exception as error:
            found.problem = one_line(redact(images.why_unread(error)), 300)
            log.warning("thread.not_read", thread=event.thread, error=found.problem)
    newest_first = [passage for excerpt in found.excerpts for passage in excerpt.passages][::-1]
    messages = _own_passages(asked) | {each.event_key: each for each in newest_first}
    wanted, by_priority = await asyncio.to_thread(_wanted, router, event, messages)
    await images.fetch(by_priority, deadline)
    for key, some in wanted.items():
        author = messages[key].author
        found.captions[key] = images.captions(some, router.policy.called(author.login) if author else None)
        found.images[key] = [(each.image, each.image.data, each.image.original) for each in some if each.image]
        found.dealt_with |= {each.link.id for each in some if (each.image or each.refusal) and each.link.download}
    found.excerpts = await asyncio.to_thread(lambda: [_shortened(each) for each in found.excerpts])
    return found


def _own_passages(asked: BackgroundOf) -> dict[str, Passage]:
    event, subject = asked.event, asked.event.subject
    author = event.author or event.sender
    own = {OWN: Passage(event.text, author, event_key=event.key, files=event.files, embedded=event.embedded)}
    if subject and asked.with_subject and event.text != f"{subject.title}\n\n{subject.body}".strip():
        own[SUBJECT] = Passage(subject.body, subject.author)
    return own


def _wanted(
    router: RouterDeps, event: Event, messages: dict[str, Passage]
) -> tuple[dict[str, list[Wanted]], list[Wanted]]:
    """By message, and in the order of `messages`. A quoted image comes once, with its uploader's message."""
    links = {key: router.source(event.source).images_in(event, each) for key, each in messages.items()}
    wanted: dict[str, list[Wanted]] = {}
    by_id: dict[str, Wanted] = {}
    for key in dict.fromkeys([*(links.keys() & {SUBJECT}), *reversed(links)]):  # oldest first
        wanted[key] = [by_id.setdefault(link.id, Wanted(link)) for link in links[key] if link.id not in by_id]
    return wanted, [by_id[each] for each in dict.fromkeys(link.id for some in links.values() for link in some)]


async def _thread(router: RouterDeps, asked: BackgroundOf) -> Background:
    read = await router.source(asked.event.source).thread_before(asked, partial(_news, router, asked.reader))
    excerpts = [_within_budget(each) for each in read]
    passages = [passage for excerpt in excerpts for passage in excerpt.passages]
    keys = [await own_key(router, each) for each in passages]
    writers = [*(await router.ledger.read(_said_by_tickets, set(filter(None, keys)))).values()]
    return Background(
        excerpts=[each for each in excerpts if each.passages or each.between or each.elsewhere or each.problem],
        hands=dict(zip((each.event_key for each in passages), await hands_in(router, passages), strict=True)),
        writers=await _with_private_repos(router, writers) if asked.event.source != GITHUB else {},
    )


async def _news(router: RouterDeps, reader: int | None, passages: list[Passage]) -> list[Passage]:
    """Those that the ticket has not been shown. Of our own posts, only what other tickets said."""
    keys = [await own_key(router, each) for each in passages]
    said = await router.ledger.read(_said_by_tickets, set(filter(None, keys)))
    shown = await router.ledger.read(events.trigger_holders, [shown_key(reader, each.event_key) for each in passages])
    return [
        each
        for each, key in zip(passages, keys, strict=True)
        if shown_key(reader, each.event_key) not in shown and (not key or (key in said and said[key].id != reader))
    ]


def _said_by_tickets(db: Session, keys: Collection[str]) -> dict[str, Ticket]:
    said = select(Outgoing.key, Ticket).join_from(Outgoing, Ticket, Outgoing.ticket_id == Ticket.id)
    return dict(db.execute(said.where(Outgoing.key.in_(keys), Outgoing.kind.in_(_SAYINGS))).all()) if keys else {}


async def _with_private_repos(router: RouterDeps, writers: Sequence[Ticket]) -> dict[int, str | None]:
    repos = {each.id: (each.repo or "").lower() for each in writers}
    private = {
        repo
        for repo in set(filter(None, repos.values()))
        if await router.source(GITHUB).look_up(ExposureOf(f"{GITHUB}:{repo}")) != Exposure.PUBLIC
    }
    return {number: repo if repo in private else None for number, repo in repos.items()}


def _within_budget(excerpt: Excerpt) -> Excerpt:
    """Its start has a third of the room, unless all of it fits."""
    if sum(map(_size, excerpt.passages)) <= THREAD_CHARS:
        return excerpt
    start = excerpt.start[: _fitting(excerpt.start, THREAD_CHARS // 3)]
    rest = excerpt.newest if excerpt.between else excerpt.passages[len(start) :]
    newest = rest[len(rest) - _fitting(reversed(rest), THREAD_CHARS - sum(map(_size, start))) :]
    left_out = len(excerpt.passages) - len(start) - len(newest)
    return replace(excerpt, start=start, newest=newest, between=excerpt.between + left_out)


def _fitting(passages: Iterable[Passage], room: int) -> int:
    return sum(used <= room for used in accumulate(map(_size, passages)))


def _size(passage: Passage) -> int:
    return min(len(passage.text), PASSAGE_CHARS) + _TAG_CHARS


def _shortened(excerpt: Excerpt) -> Excerpt:
    texts = [storable(redact(each.text)) for each in excerpt.passages]  # before the cut, which could halve a secret
    limit = _longest_allowed([*map(len, texts)], THREAD_CHARS - _TAG_CHARS * len(texts))

    def short(passage: Passage, text: str) -> Passage:
        about = {name: value and storable(value) for name, value in passage.about.items()}
        return replace(passage, text=head_and_tail(text, limit), about=about, is_cut=len(text) > limit)

    passages, count = tuple(map(short, excerpt.passages, texts)), len(excerpt.start)
    return replace(excerpt, start=passages[:count], newest=passages[count:])


def _longest_allowed(lengths: list[int], room: int) -> int:
    """The longest texts share evenly the room that the others leave."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return share
        room -= length
    return max(lengths, default=0)

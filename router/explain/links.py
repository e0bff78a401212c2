"""Reading a link or an id as people paste it. Nothing is fetched, so any host will do."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from adapters.text import one_line, storable
from router.github.events import thread_of
from router.slack.names import place_of
from rules.sources import GITHUB, SLACK
from tickets.db.ledger import Refusal
from tickets.intake.subscriptions import commit_thread

MAX_CHARS = 2000

_REPO = r"(?P<repo>[\w-]+/[\w.-]+)"
_NUMBER = r"(?P<number>[0-9]{1,15})"
_TS = r"(?P<seconds>[0-9]{10})\.?(?P<fraction>[0-9]{6})"
_CHANNEL = r"(?P<channel>[CGD][A-Z0-9]{2,20})"
# By a link's fragment: the webhook that brings such a message, and what people call it.
_FRAGMENTS = {
    "issuecomment-": ("issue_comment", "comment"),
    "pullrequestreview-": ("pull_request_review", "review"),
    "discussion_r": ("pull_request_review_comment", "inline comment"),
    "r": ("pull_request_review_comment", "inline comment"),
}


@dataclass(frozen=True)
class EventId:
    number: int


@dataclass(frozen=True)
class TicketId:
    number: int


@dataclass(frozen=True)
class DeliveryId:
    text: str


@dataclass(frozen=True)
class ThreadLink:
    thread: str
    noun: str


@dataclass(frozen=True)
class MessageLink:
    thread: str
    noun: str
    webhook: str  # the kind of delivery that brings it
    id: str  # GitHub's number for it, or Slack's `ts`


Target = EventId | TicketId | DeliveryId | ThreadLink | MessageLink


def read_target(asked: str) -> Target:
    """Raises Refusal for what is neither a link nor an id."""
    text = _bare(storable(asked[:MAX_CHARS]))
    if match := re.fullmatch(rf"(?P<prefix>[ET])-?{_NUMBER}", text, re.IGNORECASE):
        return (EventId if match["prefix"].upper() == "E" else TicketId)(int(match["number"]))
    if match := re.fullmatch(rf"(?:{GITHUB}:)?{_REPO}#{_NUMBER}", text):
        return ThreadLink(thread_of(match["repo"], int(match["number"])), "issue or pull request")
    if re.fullmatch(rf"{SLACK}:{_CHANNEL}:{_TS}", text):
        return ThreadLink(text, "thread")
    if link := _link(text):
        return link
    if text and not re.search(r"\s|://|^[\w-]+(\.[\w-]+)+/", text):
        return DeliveryId(text)
    raise Refusal(
        f'"{one_line(storable(asked), 120)}" is not a link to an issue, a pull request, a comment or a Slack message. '
        'Use "Copy link" on the message, or give an id such as E-1 or T-1.'
    )


def _bare(text: str) -> str:
    """Without Markdown's and Slack's link syntax, or the sentence around it."""
    if match := re.search(r"https?://[^\s<>|\"'`()\[\]]+", text, re.IGNORECASE):
        return match[0].replace("&amp;", "&").rstrip(".,;:!?*_")
    return text.strip().strip("<>\"'`").rstrip(".,;?")


def _link(text: str) -> ThreadLink | MessageLink | None:
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
    except ValueError:
        return None
    path = unquote(url.path)
    if match := re.fullmatch(rf"/(?:archives|client/\w+)/{_CHANNEL}/(?:p|thread/\w+-)?{_TS}/?", path):
        ts = f"{match['seconds']}.{match['fraction']}"
        thread = place_of(match["channel"], parse_qs(url.query).get("thread_ts", [ts])[0]).thread
        return MessageLink(thread, "message", "message", ts)
    if match := re.fullmatch(rf"/{_REPO}/commit/(?P<commit>[0-9a-f]{{40}})(/.*)?", path):
        return ThreadLink(commit_thread(match["repo"], match["commit"]), "commit")
    if match := re.fullmatch(rf"(?:/api/v3)?(?:/repos)?/{_REPO}/(?P<tab>issues|pulls?)/{_NUMBER}(/.*)?", path):
        thread = thread_of(match["repo"], int(match["number"]))
        fragment = re.fullmatch(rf"(?P<mark>{'|'.join(_FRAGMENTS)}){_NUMBER}", url.fragment)
        if fragment is None:
            return ThreadLink(thread, "issue" if match["tab"] == "issues" else "pull request")
        webhook, noun = _FRAGMENTS[fragment["mark"]]
        return MessageLink(thread, noun, webhook, fragment["number"])
    return None

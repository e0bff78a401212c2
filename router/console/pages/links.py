"""Where a thread can be read, and what to call it."""

import re
from dataclasses import dataclass

from router.console.pages.prose import is_safe_link
from rules.events import GITHUB, SLACK, Place
from tickets.models.records import TERMINAL

_SLACK_THREAD = re.compile(r"(\w+):(\d+)\.(\d+)")


@dataclass(frozen=True)
class Link:
    label: str
    url: str | None = None


def to_thread(site: str, thread: str) -> Link:
    """`site` is where people see the repositories."""
    source, _, name = thread.partition(":")
    if source == GITHUB:
        url = f"{site.rstrip('/')}/{name.replace('#', '/issues/').replace('@', '/commit/')}"
        return Link(re.sub(r"(@\w{7})\w+", r"\1", name), url if is_safe_link(url) else None)
    if source == SLACK:
        parts = _SLACK_THREAD.fullmatch(name)
        url = f"https://slack.com/archives/{parts[1]}/p{parts[2]}{parts[3]}" if parts else ""
        return Link(f"Slack {Place(thread=thread).audience.partition(':')[2]}", url or None)
    return Link("Asked directly" if source == TERMINAL else thread)

"""Where work can be asked for, and how those places differ. The router's side of each is `router.source.Source`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

GITHUB = "github"
SLACK = "slack"
SCHEDULE = "schedule"
CONSOLE = "console"  # where an account is a name under [people]
TERMINAL = "terminal"


@dataclass(frozen=True)
class Traits:
    label: str  # as it reads after "in"
    # It is outside Signalbox: rules judge its events, and observe mode holds back what is posted there.
    is_service: bool = True
    # Its threads are in channels and direct messages, so a request chooses its repositories, a conversation can be
    # confidential, and a command can name a ticket from any thread.
    is_chat: bool = False
    # It has a folder in `router` that the daemon connects.
    takes_posts: bool = True
    # The address of a place, from its name after the colon and the site where people see the repositories.
    url: Callable[[str, str], str | None] = lambda name, site: None


def _on_github(name: str, site: str) -> str:
    return f"{site.rstrip('/')}/{name.replace('#', '/issues/').replace('@', '/commit/')}"


def _in_slack(name: str, _: str) -> str | None:
    parts = re.fullmatch(r"(\w+):(\d+)\.(\d+)", name)
    return f"https://slack.com/archives/{parts[1]}/p{parts[2]}{parts[3]}" if parts else None


SOURCES = {
    GITHUB: Traits("GitHub", url=_on_github),
    SLACK: Traits("Slack", is_chat=True, url=_in_slack),
    CONSOLE: Traits("the console", is_service=False),
    TERMINAL: Traits("a terminal", is_service=False, takes_posts=False),  # `ask` brings its own
    SCHEDULE: Traits("a schedule", is_service=False, takes_posts=False),
}


def url_of(thread: str, site: str) -> str | None:
    source, _, name = thread.partition(":")
    return SOURCES[source].url(name, site) if source in SOURCES else None


def services() -> list[str]:
    return [name for name, traits in SOURCES.items() if traits.is_service]


def chats() -> list[str]:
    return [name for name, traits in SOURCES.items() if traits.is_chat]


def is_service(source: str) -> bool:
    return source in SOURCES and SOURCES[source].is_service


def is_chat(source: str) -> bool:
    return source in SOURCES and SOURCES[source].is_chat

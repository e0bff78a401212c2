"""Keeping a config true after a repository that it names has been renamed or transferred."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from rules.events import Event, Place
from rules.policy import Action, Policy, Rule, Schedule
from rules.repositories import covers_repo
from rules.sources import CONSOLE, GITHUB

_Reader = TypeVar("_Reader", Rule, Schedule)


@dataclass(frozen=True)
class Rename:
    """Names are in lower case."""

    old: str
    new: str
    is_taken: bool  # another repository has the old name now, and the config's word is for that one
    has_work: bool  # unfinished tickets, which need their rules and settings whatever the old name means now

    def of(self, repo: str | None) -> str | None:
        return self.new if repo and repo.lower() == self.old and not self.is_taken else repo

    def of_thread(self, thread: str | None) -> str | None:
        return moved(thread, self.old, self.new) if thread and not self.is_taken else thread


def moved(thread: str, old: str, new: str) -> str:
    """For a thread, an audience or a destination. Those of other repositories stay as they are."""
    return re.sub(rf"^({GITHUB}|{CONSOLE}):{re.escape(old)}(?=[#@:]|$)", rf"\1:{new}", thread)


def moved_place(place: Place, new: str) -> Place:
    """For a place that is known to be in the repository, if it is on GitHub at all."""
    old = place.audience.removeprefix(f"{GITHUB}:")
    return place.model_copy(update={"thread": moved(place.thread, old, new.lower())})


def moved_event(event: Event, new: str) -> Event:
    return event.model_copy(update={"repo": new, "place": moved_place(event.place, new)})


def github_id(event: Event) -> int | None:
    """Of the repository that it happened in, with which its key starts."""
    found = re.match(rf"{GITHUB}:([0-9]{{1,18}}):", event.key)
    return int(found[1]) if found and event.repo else None


def policy_after(renames: Sequence[Rename], policy: Policy) -> Policy:
    for rename in renames:
        rules = tuple(_rule_after(rename, _reading_after(rename, rule)) for rule in policy.rules)
        schedules = tuple(_schedule_after(rename, _reading_after(rename, each)) for each in policy.schedules)
        policy = policy.model_copy(update={"rules": rules, "schedules": schedules})
    return policy


def tables_after(renames: Sequence[Rename], tables: Mapping[str, Any]) -> Mapping[str, Any]:
    """A table under the new name wins."""
    named = {name.lower(): table for name, table in tables.items()}
    kept = (each for each in renames if each.old in named and each.new not in named)
    return {**tables, **{each.new: named[each.old] for each in kept if each.has_work or not each.is_taken}}


def _reading_after(rename: Rename, reader: _Reader) -> _Reader:
    """The old name stays, so that a worker which asks for it can be told the new one."""
    names = dict.fromkeys((*reader.read_repos, *(rename.of(each) or each for each in reader.read_repos)))
    return reader.model_copy(update={"read_repos": tuple(names)})


def _rule_after(rename: Rename, rule: Rule) -> Rule:
    if rule.repos is None or not covers_repo(rule, rename.old):
        return rule
    repos = tuple(dict.fromkeys(rename.of(each) or each for each in rule.repos))
    followed = {"default_repo": rename.of(rule.default_repo), "report_to": rename.of_thread(rule.report_to)}
    rule = rule.model_copy(update={"repos": repos, **followed})
    # A pattern says nothing of a repository that has left it, except that a bar still holds.
    if (rename.has_work or rule.action is Action.DROP) and not covers_repo(rule, rename.new):
        return rule.model_copy(update={"repos": (*repos, rename.new)})
    return rule


def _schedule_after(rename: Rename, schedule: Schedule) -> Schedule:
    followed = {"repo": rename.of(schedule.repo), "report_to": rename.of_thread(schedule.report_to)}
    return schedule.model_copy(update=followed)

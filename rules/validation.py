"""The values that a policy may hold. Each refusal names the fix."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, StringConstraints

from rules.events import KINDS
from rules.facts import PERMISSIONS
from rules.sources import GITHUB, SLACK, services

ANYONE = "anyone"
SLACK_MEMBERS = f"{SLACK}:members"
TEAM, SLACK_GROUP = "team:", "slack-group:"
ANY_DM = "dm"
SLACK_ACCOUNT = re.compile(r"[UWB][A-Z0-9]{2,20}")
REPO_NAME = re.compile(r"\w[\w-]*/[\w.-]*[\w-]", re.ASCII)

_LOGIN = re.compile(r"[A-Za-z0-9][\w-]*(\[bot\])?", re.ASCII)
_CHANNEL = re.compile(r"[CGD][A-Z0-9]{2,20}")
_PREFIXES = ("group", "permission", "team", "slack-group")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is not among `choices`."""
    choices = sorted(choices)
    if close := get_close_matches(word, choices, n=1):
        return f'did you mean "{close[0]}"?'
    return f"use one of: {', '.join(choices)}" if choices else "none is defined"


def prefixed(entries: Iterable[str], prefix: str) -> list[str]:
    """What follows `prefix` in those entries that have it, each once."""
    return list(dict.fromkeys(entry.removeprefix(prefix) for entry in entries if entry.startswith(prefix)))


def _check_login(login: str) -> str:
    if not _LOGIN.fullmatch(login):
        raise ValueError(f'"{login}" is not a login; write it bare, with no "@" or spaces')
    return login


def _check_slack_account(account: str) -> str:
    if not SLACK_ACCOUNT.fullmatch(account):
        raise ValueError(f'"{account}" is not a Slack id; use "Copy member ID" in the profile, as in "U00000001"')
    return account


def _check_sender(entry: str) -> str:
    prefix, colon, value = entry.partition(":")
    if not colon:
        return _check_login(entry)
    # An account is written with its source's name before it, except on GitHub.
    if prefix not in (known := (*_PREFIXES, *(each for each in services() if each != GITHUB))):
        raise ValueError(f'"{prefix}:" is not known; {suggestion(prefix, known)}')
    if prefix == "permission" and value not in PERMISSIONS:
        raise ValueError(f'"{value}" is not a permission; {suggestion(value, PERMISSIONS)}')
    if prefix == "team" and not re.fullmatch(r"\w[\w-]*/\w[\w.-]*", value, re.ASCII):
        raise ValueError(f'"{entry}" is not a team; write "team:org/slug", with the slug from the team\'s address')
    if prefix == "slack-group" and not re.fullmatch(r"S[A-Z0-9]{2,20}", value):
        raise ValueError(f'"{value}" is not a user group\'s id; use "Copy group ID" in its menu, as in "S00000001"')
    if prefix == SLACK and entry != SLACK_MEMBERS:
        _check_slack_account(value)
    return entry


def check_approver(entry: str) -> str:
    if entry == ANYONE or entry.endswith("[bot]"):
        raise ValueError(f'"{entry}" cannot approve; name people, a group or a permission')
    return _check_sender(entry)


def _check_service(name: str) -> str:
    if name not in services():
        raise ValueError(f'"{name}" is not a source; {suggestion(name, services())}')
    return name


def _check_kind(pattern: str) -> str:
    if not any(fnmatchcase(kind, pattern) for kind in KINDS):
        wildcards = {f"{kind.partition('.')[0]}.*" for kind in KINDS if "." in kind}
        raise ValueError(f'"{pattern}" matches no event; {suggestion(pattern, KINDS | wildcards)}')
    return pattern


def _check_repo_pattern(pattern: str) -> str:
    if not re.fullmatch(r"\*|[\w.*?-]+/[\w.*?-]+", pattern):
        raise ValueError(f'"{pattern}" is not a repository; write "owner/name" or "owner/*"')
    return pattern


def _check_repo(name: str) -> str:
    if not REPO_NAME.fullmatch(name):
        raise ValueError(f'"{name}" is not one repository; write "owner/name"')
    return name


def _check_channel(channel: str) -> str:
    if channel != ANY_DM and not _CHANNEL.fullmatch(channel):
        raise ValueError(f'"{channel}" is not a channel id; copy it from the channel\'s details, or write "{ANY_DM}"')
    return channel


def _as_thread(place: str) -> str:
    bare = place.removeprefix(f"{SLACK}:").removeprefix(f"{GITHUB}:")
    if _CHANNEL.fullmatch(bare):
        return f"{SLACK}:{bare}"
    if re.fullmatch(rf"{REPO_NAME.pattern}(#[1-9]\d{{0,9}})?", bare, re.ASCII):
        return f"{GITHUB}:{bare.lower()}"
    raise ValueError(f'"{place}" is not a place; write a channel id, "owner/name#7", or "owner/name" for a new issue')


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error}); put a backslash before punctuation") from None
    return pattern


def _check_cron(cron: str) -> str:
    advice = 'write minute, hour, day, month and weekday, as in "0 9 * * MON"'
    if len(cron.split()) != 5:
        raise ValueError(f'"{cron}" does not have five fields; {advice}')
    try:
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f'"{cron}" is never due ({str(error).lower() or "no such day"}); {advice}') from None
    return cron


def _check_zone(zone: str) -> str:
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        close = get_close_matches(zone, available_timezones(), n=1)
        fix = f'did you mean "{close[0]}"?' if close else 'write one like "Europe/Berlin"'
        raise ValueError(f'"{zone}" is not a time zone; {fix}') from None
    return zone


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]  # as another system spells it
Service = Annotated[str, AfterValidator(_check_service)]
Login = Annotated[str, AfterValidator(_check_login)]
SlackAccount = Annotated[str, AfterValidator(_check_slack_account)]
Sender = Annotated[str, AfterValidator(_check_sender)]
Approver = Annotated[str, AfterValidator(check_approver)]
KindPattern = Annotated[str, AfterValidator(_check_kind)]
RepoPattern = Annotated[str, AfterValidator(_check_repo_pattern)]
Repo = Annotated[str, Field(max_length=200), AfterValidator(_check_repo)]
Channel = Annotated[str, AfterValidator(_check_channel)]
Destination = Annotated[str, AfterValidator(_as_thread)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
Cron = Annotated[str, AfterValidator(_check_cron)]
Zone = Annotated[str, AfterValidator(_check_zone)]

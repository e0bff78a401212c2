"""Memory as a Markdown file: a heading for each namespace, and a list item for each fact."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from adapters.text import one_line
from rules.validation import REPO_NAME
from signalbox.errors import Problem
from tickets.db.ledger import Refusal
from tickets.memory import facts, namespaces
from tickets.memory.importing import ImportedFact, MemoryFile
from tickets.memory.tables import Fact, Namespace

_PREFACE = """\
# Signalbox memory

<!--
Edit this file, then run: signalbox memory import FILE
To add a fact, write "- The fact." under a heading such as "## owner/name".
To correct or move a fact, keep the comment at the end of its line.
Removing a line forgets its fact only if you import with the prune option.
-->"""
_NO_REPO = "no repository"
LAPSED = "lapsed"
_HEADING = re.compile(
    r"(?P<repo>.+?)(?:,? in (?P<audience>terminal|slack:[A-Z0-9]+|github:[^ ]+)(?P<private> \(private\))?)?"
)
_PLAIN_PATH = re.compile(r"[\w./-]+")
_ITEM = re.compile(r"(?:[-*+•]|\d+[.)])(?:\s+|$)")
_AS_OF = re.compile(r"<!-- As of (\S+) -->")
_NAME = re.compile(r"F-[0-9a-f]{8}")
_SOURCES = re.compile(r"from((?: (?:T-\d{1,15}|operator)){1,5})")
_ENVIRONMENT = re.compile(r"environment ([0-9a-f]{12})")
_CONFIDENCE = re.compile(r"confidence:? (1(?:\.0*)?|0(?:\.\d*)?|\.\d+)")


def written(known: Sequence[Fact], lapsed: Collection[str] = ()) -> str:
    lines = [_PREFACE]
    if known:
        lines.append(f"<!-- As of {_stamp(max(fact.learned_at for fact in known))} -->")
    for title, group in groupby(
        sorted(known, key=lambda fact: heading(fact.namespace)), lambda fact: heading(fact.namespace)
    ):
        lines += ["", f"## {title}", "", *(_line(fact, fact.name in lapsed) for fact in group)]
    return "\n".join([*lines, ""])


def heading(namespace: Namespace) -> str:
    repo = _NO_REPO if namespace.repo is None else namespace.repo
    if namespace.repo and not _PLAIN_PATH.fullmatch(repo):
        repo = json.dumps(repo)
    return (
        f"{repo}, in {namespace.audience}{' (private)' if namespace.is_private else ''}" if namespace.audience else repo
    )


def read(text: str, file: str, namespace: Namespace | None = None) -> MemoryFile:
    """`namespace` takes the facts that come before any heading."""
    entries: list[ImportedFact] = []
    headed: set[Namespace] = set()
    as_of = None
    lines_by_name: dict[str, int] = {}
    for number, block in _blocks(text):
        try:
            if stamp := _AS_OF.fullmatch(block):
                as_of = _moment(stamp[1])
            elif block.startswith("#"):
                if titled := _namespace(block, is_first=not (entries or headed)):
                    headed.add(namespace := titled)
            elif not block.startswith("<!--"):
                entries.append(entry := _entry(block, namespace))
                headed.add(entry.namespace)
                if entry.name and (first := lines_by_name.setdefault(entry.name, number)) != number:
                    raise Refusal(f"{entry.name} is also on line {first}; remove the comment from the copy")
            elif not block.endswith("-->"):
                raise Refusal('a comment must end with "-->", at the end of a line')
        except Refusal as mistake:
            raise Problem(f"{file}: line {number}: {str(mistake).rstrip('.')}. Nothing was imported.") from None
    return MemoryFile(entries, headed, as_of)


def _line(fact: Fact, has_lapsed: bool) -> str:
    details = f"{fact.name}, confidence {fact.confidence:g}, from {' '.join(fact.sources)}, {_stamp(fact.learned_at)}"
    details += f", environment {fact.environment}" if fact.environment else ""
    return f"- {fact.text} <!-- {details}{f', {LAPSED}' if has_lapsed else ''} -->"


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    """Headings, comments and items, each as one line with the number of its first. Editors wrap long ones."""
    start, block = 0, ""
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.strip().lstrip("\ufeff")
        is_in_comment = block.startswith("<!--") and "-->" not in block
        is_indented = raw[:1].isspace() and not _ITEM.match(line) and not line.startswith("#")
        if is_in_comment or (line and is_indented and _ITEM.match(block)):
            block = f"{block} {line}"
            continue
        if block:
            yield start, block
        start, block = number, line
    if block:
        yield start, block


def _namespace(line: str, *, is_first: bool) -> Namespace | None:
    """None for the file's title."""
    title = line.lstrip("#").strip()
    if match := _HEADING.fullmatch(title):
        repo, audience, is_private = _unquoted(match["repo"]), match["audience"], bool(match["private"])
        if repo.lower() == _NO_REPO and audience:
            return Namespace(None, audience, is_private)
        if REPO_NAME.fullmatch(repo) or repo.startswith("/"):
            return Namespace(namespaces.repo_key(repo), audience, is_private)
    if is_first and not line.startswith("##"):
        return None
    forms = f'"## owner/name", "## owner/name, in slack:CHANNEL_ID" or "## {_NO_REPO}, in terminal"'
    raise Refusal(f'"{one_line(title, 80)}" does not say whose facts follow; write {forms}')


def _unquoted(repo: str) -> str:
    try:
        return str(json.loads(repo)) if repo.startswith('"') else repo.strip("`")
    except ValueError:
        return repo


def _entry(line: str, namespace: Namespace | None) -> ImportedFact:
    marker = _ITEM.match(line)
    if marker is None:
        raise Refusal('start a fact with "- ", and indent a line that continues one')
    if namespace is None:
        raise Refusal('put a heading such as "## owner/name" above this fact, or give --repo')
    text, details = line[marker.end() :], ""
    if "<!--" in text:
        text, _, details = text.rpartition("<!--")
        if not details.endswith("-->"):
            raise Refusal('a fact\'s comment must end with "-->", and nothing may follow it')
    parts = (" ".join(part.split()) for part in re.split(r",(?!\d)", details.removesuffix("-->")))
    known = dict(_detail(part) for part in parts if part not in ("", LAPSED))
    return ImportedFact(namespace, facts.normalized(text), **known)


def _detail(part: str) -> tuple[str, Any]:
    if _NAME.fullmatch(part):
        return "name", part
    if confidence := _CONFIDENCE.fullmatch(part.replace(",", ".")):
        return "confidence", round(float(confidence[1]), 2)
    if sources := _SOURCES.fullmatch(part):
        return "sources", tuple(sources[1].split())
    if environment := _ENVIRONMENT.fullmatch(part):
        return "environment", environment[1]
    if part[0].isdigit():
        return "learned_at", _moment(part)
    expected = 'an id, "confidence" from 0 to 1, "from T-1" or a date'
    raise Refusal(f'"{one_line(part, 80)}" is not {expected}; correct or remove it')


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text).replace(microsecond=0)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Refusal(f'"{one_line(text, 80)}" is not a date; write one like 2026-01-31') from None

"""The five commands that people type in a thread."""

import hashlib
import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import StrEnum

from rules.text.copies import without_copies
from rules.text.long_texts import text_parser
from rules.text.mentions import may_mention, mention_pattern, said


class Verb(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    STOP = "stop"
    RESUME = "resume"
    STATUS = "status"


@dataclass(frozen=True)
class Command:
    verb: Verb
    digest: str | None = None
    remark: str = ""  # a rejection's reason, and the rest of the message
    mistyped: bool = False  # close to `verb`, but earns only a hint
    ticket: int | None = None


_DIGEST = r"(?:\s+(?P<digest>[0-9a-f]{12}))?"
_TICKET = r"(?:\s+T-(?P<ticket>[0-9]{1,15}))?"
_GRAMMAR = {
    Verb.APPROVE: rf"approve{_DIGEST}",
    Verb.REJECT: rf"reject{_DIGEST}(?:\s*:\s*(?P<reason>.*))?",
    Verb.STOP: rf"stop{_TICKET}[.!]*",
    Verb.RESUME: rf"resume{_TICKET}[.!]*",
    Verb.STATUS: rf"status{_TICKET}[.!?]*",
}


def parse_command(text: str, name: str) -> Command | None:
    """The command that stands alone on a line of `text`, outside code, quotes, comments and copies of our posts."""
    return _parse_command(text, name) if may_mention(text, name) else None


@text_parser
def _parse_command(text: str, name: str) -> Command | None:
    lines = re.split(r"\r\n|\r|\n", without_copies(text, mention_pattern(name)))
    opening = re.compile(rf"\s*{mention_pattern(name)}\s+(\S.*)", re.IGNORECASE)
    found = {
        number: command
        for number, line in enumerate(lines)
        if (match := opening.fullmatch(line)) and (command := _read(match[1].strip()))
    }
    if not found:
        return None
    if len(lines) == 1 and text.startswith("@"):  # the usual case, which nothing can hide
        return replace(found[0], remark=found[0].remark.strip())
    # To follow single lines through the renderer, tag them with something that the text cannot contain: its hash.
    tag = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
    tagged = [
        line.replace("@", f"{tag}x{number}x", 1) if number in found else line for number, line in enumerate(lines)
    ]
    visible = {after.partition("x")[0] for after in said("\n".join(tagged)).split(f"{tag}x")[1:]}
    found = {number: command for number, command in found.items() if str(number) in visible}
    commands = list(dict.fromkeys(found.values()))
    if not commands:
        return None
    if len(commands) > 1:
        # Stopping is always safe to obey. Any other mixture is a guess.
        return Command(Verb.STOP) if Command(Verb.STOP) in commands else replace(commands[0], mistyped=True)
    rest = (line for number, line in enumerate(lines) if number not in found and not line.startswith(">"))
    return replace(commands[0], remark="\n".join([commands[0].remark, *rest]).strip())


def _read(words: str) -> Command | None:
    for verb, grammar in _GRAMMAR.items():
        if match := re.fullmatch(grammar, words, re.IGNORECASE):
            parts = match.groupdict()
            digest, ticket = parts.get("digest"), parts.get("ticket")
            return Command(
                verb, digest and digest.lower(), parts.get("reason") or "", ticket=int(ticket) if ticket else None
            )
    return _near_miss(words.lower())


def _near_miss(words: str) -> Command | None:
    first, *rest = words.split(maxsplit=2)
    first = first.strip(".,:!?`*")
    for verb in Verb:
        decides = verb in (Verb.APPROVE, Verb.REJECT) and first[:1] == verb[0]  # "prove it" is a request
        is_bare = not rest or (decides and (len(rest) == 1 or re.search(r"[0-9a-f]{8}", rest[0])))
        if is_bare and _resembles(first, verb):
            return Command(verb, mistyped=True)
    return None


def _resembles(word: str, verb: str) -> bool:
    if len(word) > 2 * len(verb) or len(set(verb) - set(word)) > 2:  # far cheaper than the ratio
        return False
    return sorted(word) == sorted(verb) or SequenceMatcher(None, word, verb).ratio() >= 0.8

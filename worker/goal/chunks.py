"""The text that stands for a goal, and for a step, in pieces that a small embedder reads whole."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile, zip_longest

from adapters.llm.messages import Message, Reply, ToolResult
from tickets.runs.goals import Goal
from tickets.runs.quoting import TAGS

# all-MiniLM-L6-v2 was trained on up to 256 tokens, which is about this much code.
_CHARS = 800
_PART_CHARS = 300
_MAX_GOAL_PIECES = 24
# Signalbox's own wording is the same in every run, and would make all texts alike.
_OUR_WORDS = re.compile(rf"^</?{TAGS}\b.*>$|^\[exit code \d+\]$", re.MULTILINE)
_ONLY_ACKNOWLEDGE = ("edit_file", "write_file", "apply_patch", "todo")


def of_goal(goal: Goal) -> list[str]:
    """Paragraphs. Messages take turns, so that a pasted log cannot crowd out the plan or an amendment."""
    said = list(goal.messages.values())
    texts = [*said[:1], goal.plan or "", *reversed(said[1:])]
    in_turn = (piece for pieces in zip_longest(*map(_paragraphs, texts)) for piece in pieces if piece)
    return list(dict.fromkeys(islice(in_turn, _MAX_GOAL_PIECES)))


def of_step(reply: Reply, following: Sequence[Message]) -> str:
    """The start of what was said, of each argument and of each result. A command alone often names no subject."""
    results = takewhile(lambda message: isinstance(message, ToolResult), following)
    parts = [
        reply.text,
        *(value for call in reply.calls for value in _values(call.arguments)),
        *(each.text for each in results if isinstance(each, ToolResult) and each.name not in _ONLY_ACKNOWLEDGE),
    ]
    return " ".join(" ".join(_OUR_WORDS.sub("", part[:_CHARS]).split())[:_PART_CHARS] for part in parts).strip()[
        :_CHARS
    ]


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", _OUR_WORDS.sub("", text)):
        yield from textwrap.wrap(paragraph.strip(), _CHARS)


def _values(arguments: str) -> list[str]:
    try:
        return list(_strings(json.loads(arguments)))
    except (ValueError, RecursionError):
        return [arguments]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)

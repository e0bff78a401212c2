"""Parsing anybody's Markdown, at a cost in proportion to its length."""

import re
from collections.abc import Iterator

import pyromark
from pyromark.event import Event, Range

_UNPARSABLE = re.compile("[\x00\ud800-\udfff]")
_DELIMITER_ROW = re.compile(r"[\s>|:-]+")
_SPARE_CELLS = 1000


def normalised(text: str) -> str:
    """As the parser reads it. Its ranges count the bytes of this form."""
    return _UNPARSABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def html(text: str) -> str:
    """Raw HTML passes through."""
    text = normalised(text)
    return pyromark.html(text, options=_options(text))


def events(text: str) -> Iterator[tuple[Event, Range]]:
    text = normalised(text)
    return pyromark.events_with_range(text, options=_options(text), merge_text=True)


def has_link_definitions(text: str) -> bool:
    text = normalised(text)
    return "]:" in text and bool(pyromark.reference_definitions(text, options=_options(text)))


def _options(text: str) -> pyromark.Options:
    """Short rows are padded to their table's width, so 1 KB can make 65,000 cells. Such tables are read as prose."""
    cells = width = 0
    for line in text.split("\n") if "|" in text else ():
        if not line.strip(" \t"):
            width = 0
        elif _DELIMITER_ROW.fullmatch(line):
            width = max(width, line.count("|"))
        cells += width
    options = pyromark.Options.ENABLE_STRIKETHROUGH
    return options if cells > len(text) + _SPARE_CELLS else options | pyromark.Options.ENABLE_TABLES

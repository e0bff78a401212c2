"""Parsing anybody's Markdown, at a cost in proportion to its length."""

import re
from collections.abc import Iterator
from html import unescape

import pyromark
from pyromark.event import Event, Range

_UNPARSABLE = re.compile("[\x00\ud800-\udfff]")
_DELIMITER_ROW = re.compile(r"^(?=.*-)(?=.*[|:])(?:[^\S\n]|[>|:-])++$", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_SPARE_CELLS = 1000
_TOO_DEEP = re.compile(r"^((?:[ \t>]|[-+*][ \t]|[0-9]{1,9}+[.)][ \t]){400}+[ \t]*+)[-+*>0-9]", re.MULTILINE)
_WITHOUT_TABLES = pyromark.Options.ENABLE_STRIKETHROUGH
# The start of a table's first or second row, if it has no pipe there and opens no other block.
_DELIMITERS = r"(?=.*[|:])(?!-[ \t]):?-++:?[ \t]*+(?:\|[ \t]*+:?-++:?[ \t]*+)*+\|?[ \t]*+$"
_BARE_ROW = re.compile(
    rf"^[ \t>]*+(?![|\n]|<[/!?]|<[A-Za-z][\w-]*+[\s/>]"
    rf"|[-+*]\s|\d{{1,9}}[.)]\s|#{{1,6}}\s|```|~~~|([-*_=])(?:[ \t]|\1)*+$)"
    rf"(?={_DELIMITERS}|.*+\n[ \t>]*+\|?[ \t]*+{_DELIMITERS}|.*+\n[ \t>]*+\|[ \t:-]++$)",
    re.MULTILINE,
)
# Whatever is never closed runs to the end, so nothing is scanned twice. html.parser takes quadratic time there.
TAG = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)
    | (?:script(?=[\s/>]).*?(?:</\s*script\s*>|\Z)|style(?=[\s/>]).*?(?:</\s*style\s*>|\Z))
    | (/?[a-z][^\s/>]*+)(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?)*+>?
    | [/!?][^>]*+>?)""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_LONG_NUMBER = re.compile(r"&#(?=[0-9]{100})")  # which `unescape` would refuse
_SOURCE = re.compile(r"""\ssrc\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]++))""", re.IGNORECASE)


def normalised(text: str) -> str:
    """As the parser reads it. Its ranges count the bytes of this form."""
    return _UNPARSABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def as_github_reads(text: str) -> str:
    """Unlike GitHub, the parser takes a form feed for a blank line, and may need a pipe at the start of a row.

    Lines keep their numbers, but code can change.
    """
    text = normalised(text).replace("\f", "\xa0").replace("\v", "\ufffd")
    return _BARE_ROW.sub(r"\g<0>|", text) if may_have_tables(text) else text


def html(text: str) -> str:
    """Raw HTML passes through."""
    text = _shallow(as_github_reads(text))
    return pyromark.html(text, options=_options(text))


def unescaped(markup: str) -> str:
    return unescape(_LONG_NUMBER.sub(" ", markup))


def may_have_images(text: str) -> bool:
    """What can be told without parsing."""
    return "![" in text or "<img" in text.lower()


def images_in(markup: str) -> list[str]:
    """The addresses of the images that some HTML shows, each once."""
    sources = (_SOURCE.search(tag[0]) for tag in TAG.finditer(markup) if (tag[1] or "").lower() == "img")
    return list(dict.fromkeys(unescaped("".join(each.groups(""))).strip() for each in sources if each))


def events(text: str, *, with_tables: bool = True) -> Iterator[Event]:
    text = _shallow(normalised(text))
    return pyromark.events(text, options=_options(text) if with_tables else _WITHOUT_TABLES)


def events_with_ranges(text: str) -> Iterator[tuple[Event, Range]]:
    text = _shallow(normalised(text))
    return pyromark.events_with_range(text, options=_options(text), merge_text=True)


def has_link_definitions(text: str) -> bool:
    text = _shallow(normalised(text))
    return "]:" in text and bool(pyromark.reference_definitions(text, options=_options(text)))


def may_have_tables(text: str) -> bool:
    return _DELIMITER_ROW.search(text) is not None


def has_padded_tables(text: str) -> bool:
    """Short rows are padded to their table's width, so 1 KB can make 65,000 cells. Such tables are parsed as prose."""
    cells = 0
    for block in _BLANK_LINE.split(text) if "|" in text else ():
        if "|" in block and (rows := _DELIMITER_ROW.findall(block)):
            cells += max(row.count("|") for row in rows) * block.count("\n")
    return cells > len(text) + _SPARE_CELLS


def is_too_deep(text: str) -> bool:
    """Each line costs as much as its quotes and lists are deep. Past hundreds of them, a mark is parsed as a letter."""
    return _TOO_DEEP.search(text) is not None


def _shallow(text: str) -> str:
    return _TOO_DEEP.sub(r"\1x", text)


def _options(text: str) -> pyromark.Options:
    return _WITHOUT_TABLES if has_padded_tables(text) else _WITHOUT_TABLES | pyromark.Options.ENABLE_TABLES

"""Reads an outline: Markdown in which each heading starts a slide."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from adapters.text import decoded
from rules.text.markdown import has_padded_tables, normalised
from tickets.db.ledger import Refusal

MAX_SLIDES = 60
"""Tools: the slides of a deck."""
MAX_OUTLINE_BYTES = 100_000
"""Tools: the outline of a deck."""
# The parser is slow over each piece of markup, and reads on from each note to the next empty line or heading.
_MAX_MARKS, _MAX_LINES_IN_A_ROW = 10_000, 150
CHART_KINDS = ("bar", "column", "line", "pie")
_MAX_SERIES, _MAX_POINTS = 6, 40
_MARKS = re.compile(r"[\[\]*_`|<>&\\#]|[-+.)](?=\s)|\S *+\n")
_BREAK = re.compile(r"^(?:[ \t]*+$|#{1,3} )", re.MULTILINE)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class BadOutline(Refusal):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"Line {line} of the outline: {problem}")


@dataclass(frozen=True)
class Span:
    text: str
    bold: bool = False
    italic: bool = False
    code: bool = False
    link: str | None = None


@dataclass(frozen=True)
class Paragraph:
    spans: list[Span]
    level: int | None = None  # of a list item
    number: int | None = None  # at which its numbered list starts

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@dataclass(frozen=True)
class Picture:
    path: str
    description: str


@dataclass(frozen=True)
class Table:
    rows: list[list[Paragraph]]


@dataclass(frozen=True)
class Chart:
    kind: str
    labels: list[str]
    series: list[tuple[str, list[float | None]]]


@dataclass(frozen=True)
class Code:
    text: str


Figure = Picture | Table | Chart | Code


@dataclass
class Slide:
    line: int
    title: Paragraph
    is_divider: bool
    columns: list[list[Paragraph]] = field(default_factory=list)
    figure: Figure | None = None
    notes: list[str] = field(default_factory=list)


def parse(content: bytes) -> list[Slide]:
    if len(content) > MAX_OUTLINE_BYTES:
        raise Refusal(f"An outline holds at most {MAX_OUTLINE_BYTES:,} bytes.")
    text = normalised(_NOT_IN_XML.sub("", decoded(content)))
    _check_cost(text)
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("lheading")
    slides: list[Slide] = []
    for node in Node(markdown.parse(text)).children:
        if node.tag in ("h1", "h2"):
            slides.append(Slide(_line(node), _paragraph(node), is_divider=node.tag == "h1"))
        elif not slides:
            raise BadOutline(_line(node), 'start with "# " and the title of the deck.')
        else:
            _add(slides[-1], node)
    if not 0 < len(slides) <= MAX_SLIDES:
        raise Refusal(f"The outline has {len(slides)} slides, and a deck needs 1 to {MAX_SLIDES}.")
    return slides


def _check_cost(text: str) -> None:
    if len(_MARKS.findall(text)) > _MAX_MARKS:
        raise Refusal(f"An outline holds at most {_MAX_MARKS:,} lines and characters of markup. Use fewer.")
    if any(run.count("\n") > _MAX_LINES_IN_A_ROW for run in _BREAK.split(text)):
        raise Refusal(f"An outline holds at most {_MAX_LINES_IN_A_ROW} lines in a row. Start another slide.")
    if has_padded_tables(text):
        raise Refusal("The rows of a table in the outline lack most of their cells. Write each row in full.")


def _add(slide: Slide, node: Node) -> None:
    if node.type == "blockquote":
        slide.notes += [paragraph.text for child in node.children for paragraph in _paragraphs(child)]
    elif figure := _figure(node):
        if slide.figure or slide.is_divider:
            raise BadOutline(_line(node), 'a picture, chart, table or code block needs a "## " slide of its own.')
        slide.figure = figure
    elif node.type != "hr":
        if node.tag == "h3" or not slide.columns:
            slide.columns.append([])
        slide.columns[-1] += _paragraphs(node)
    if len(slide.columns) > (1 if slide.figure or slide.is_divider else 2):
        raise BadOutline(_line(node), 'a slide holds two "### " columns, or one beside a figure. Start another slide.')


def _figure(node: Node) -> Figure | None:
    if node.type == "table":
        return Table([[_paragraph(cell) for cell in row.children] for part in node.children for row in part.children])
    if node.type == "fence" and node.info.split()[:1] == ["chart"]:
        return _chart(node)
    if node.type in ("fence", "code_block"):
        return Code(node.content.rstrip().expandtabs(4))
    if node.type == "paragraph" and [each.type for each in node.children[0].children] == ["image"]:
        image = node.children[0].children[0]
        return Picture(unquote(str(image.attrs["src"])), image.content)
    return None


def _chart(node: Node) -> Chart:
    kind, start = " ".join(node.info.split()[1:]), _line(node)
    if kind not in CHART_KINDS:
        raise BadOutline(start, f'follow "chart" with one of: {", ".join(CHART_KINDS)}.')
    read = enumerate(csv.reader(node.content.split("\n"), skipinitialspace=True), start + 1)
    rows = {line: row for line, row in read if any(row)}
    header = rows.pop(min(rows)) if rows else []
    most = 1 if kind == "pie" else _MAX_SERIES
    if not (0 < len(rows) <= _MAX_POINTS and 0 < len(header) - 1 <= most):
        raise BadOutline(start, f"a {kind} chart takes CSV: a header, 1 to {_MAX_POINTS} rows, 1 to {most} series.")
    for line, row in rows.items():
        if len(row) != len(header):
            raise BadOutline(line, f"this row has {len(row)} cells, and the header has {len(header)}.")
    series = [(name, [_number(row[at], line) for line, row in rows.items()]) for at, name in enumerate(header) if at]
    return Chart(kind, [row[0] for row in rows.values()], series)


def _number(cell: str, line: int) -> float | None:
    try:
        if not cell.strip() or math.isfinite(float(cell)):
            return float(cell) if cell.strip() else None
    except ValueError:
        pass
    raise BadOutline(line, f'"{cell}" is not a plain number. Put its unit in the header.')


def _paragraphs(node: Node, level: int | None = None, number: int | None = None) -> Iterator[Paragraph]:
    if node.type in ("bullet_list", "ordered_list"):
        start = min(max(int(node.attrs.get("start", 1)), 1), 999) if node.type == "ordered_list" else None
        for child in (child for item in node.children for child in item.children):
            yield from _paragraphs(child, 0 if level is None else min(level + 1, 2), start)
    elif node.type in ("paragraph", "heading"):
        yield replace(_paragraph(node, Span("", bold=node.type == "heading")), level=level, number=number)
    else:
        raise BadOutline(_line(node), "a list or a note can hold only text. Move this out of it.")


def _paragraph(node: Node, style: Span | None = None) -> Paragraph:
    return Paragraph(list(_spans(node, style or Span(""), _line(node.parent if node.map is None else node))))


def _spans(node: Node, style: Span, line: int) -> Iterator[Span]:
    for child in node.children:
        match child.type:
            case "image":
                raise BadOutline(line, "put a picture on a line of its own, between empty lines.")
            case "text" | "code_inline":
                yield replace(style, text=child.content, code=child.type == "code_inline")
            case "softbreak" | "hardbreak":
                yield replace(style, text=" ")
            case "link" if re.match("https?://", address := str(child.attrs["href"])):
                yield from _spans(child, replace(style, link=address), line)
            case kind:
                inner = replace(style, bold=style.bold or kind == "strong", italic=style.italic or kind == "em")
                yield from _spans(child, inner, line)


def _line(node: Node | None) -> int:
    return node.map[0] + 1 if node and node.map else 1

"""Sets text at the largest size that fits. The model never sees a slide, so what cannot fit is refused."""

import math
from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

from worker.slides.outline import Paragraph
from worker.slides.theme import Box

MONOSPACE = "Consolas"
LINE_HEIGHT = 1.22
# In ems. Wider than Calibri's average, which leaves room for ragged lines and for a substitute font.
_LETTER_WIDTH = 0.5
_INDENT, _SPACE_BEFORE = 28, 16


class Misfit(Exception):
    """What is wrong with a slide, and what to do about it."""


def letters(text: str) -> int:
    return sum(2 if east_asian_width(each) in "WF" else 1 for each in text)


def lines(text: str, size: float, width: float) -> int:
    return max(1, math.ceil(letters(text) * size * _LETTER_WIDTH / max(width, 1)))


def fitting_size(paragraphs: Sequence[Paragraph], box: Box, largest: int, smallest: int) -> int:
    for size in range(largest, smallest - 1, -2):
        widths = (box.width - (0 if each.level is None else _INDENT * (each.level + 1)) for each in paragraphs)
        count = sum(lines(each.text, size, width) for each, width in zip(paragraphs, widths, strict=True))
        if count * size * LINE_HEIGHT + _SPACE_BEFORE * (len(paragraphs) - 1) <= box.height:
            return size
    raise Misfit("this slide's text does not fit. Shorten it, move some to the notes, or split the slide.")


def write(frame: Any, paragraphs: Sequence[Paragraph], size: int) -> None:
    for at, paragraph in enumerate(paragraphs):
        target = frame.add_paragraph() if at else frame.paragraphs[0]
        target.level = paragraph.level or 0
        _mark(target._p.get_or_add_pPr(), paragraph)
        for span in paragraph.spans:
            run = target.add_run()
            run.text = span.text
            run.font.size = Pt(size - 3 if paragraph.level else size)
            run.font.bold, run.font.italic = span.bold or None, span.italic or None
            run.font.name = MONOSPACE if span.code else None
            run.hyperlink.address = span.link


def _mark(properties: Any, paragraph: Paragraph) -> None:
    """The layout gives every paragraph a bullet."""
    if paragraph.level is None:
        properties.attrib.update({"marL": "0", "indent": "0"})
        properties.append(parse_xml(f"<a:buNone {nsdecls('a')}/>"))
    elif paragraph.number:
        properties.append(parse_xml(f'<a:buFont {nsdecls("a")} typeface="+mj-lt"/>'))
        properties.append(parse_xml(f'<a:buAutoNum {nsdecls("a")} type="arabicPeriod" startAt="{paragraph.number}"/>'))

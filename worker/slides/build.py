"""Lays an outline's slides out."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from io import BytesIO
from typing import Any

from pptx.enum.shapes import PP_PLACEHOLDER

from adapters import clock
from tickets.db.ledger import Refusal
from worker.files import FileRefused
from worker.slides import charts, figures, text, theme
from worker.slides.outline import BadOutline, Chart, Code, Paragraph, Picture, Slide, Table
from worker.slides.text import Misfit
from worker.slides.theme import BODY, Box

_LARGEST, _SMALLEST = 28, 16


def build(slides: Sequence[Slide], accent: str, read: Callable[[str], bytes]) -> bytes:
    """`read` gives a picture's bytes. Raises a Refusal that names every slide at fault."""
    deck, faults = theme.empty_deck(accent), []
    for slide in slides:
        try:
            page = _divider(deck, slide) if slide.is_divider else _content(deck, slide, read)
        except (Misfit, FileRefused) as error:
            faults.append(str(BadOutline(slide.line, str(error))))
            continue
        if slide.notes:
            page.notes_slide.notes_text_frame.text = "\n".join(slide.notes)
    if faults:
        raise Refusal("\n".join(faults))
    about = deck.core_properties
    about.title = slides[0].title.text[:255]
    about.author = about.last_modified_by = about.comments = ""
    about.created = about.modified = clock.now()
    deck.save(saved := BytesIO())
    return saved.getvalue()


def _divider(deck: Any, slide: Slide) -> Any:
    page = deck.slides.add_slide(deck.slide_layouts[theme.DIVIDER if len(deck.slides) else theme.COVER])
    title, below = page.placeholders
    _fill(title, [slide.title], theme.COVER_TITLE, theme.COVER_SIZE, 30)
    if slide.columns:
        _fill(below, slide.columns[0], theme.COVER_TEXT, theme.BODY_SIZE, _SMALLEST)
    else:
        page.shapes.element.remove(below.element)
    return page


def _content(deck: Any, slide: Slide, read: Callable[[str], bytes]) -> Any:
    layout = deck.slide_layouts[(theme.TITLE_ONLY, theme.ONE_COLUMN, theme.TWO_COLUMNS)[len(slide.columns)]]
    page = deck.slides.add_slide(layout)
    title, *holders = page.placeholders
    _fill(title, [slide.title], theme.TITLE, theme.TITLE_SIZE, 22)
    boxes, rest = _regions(slide)
    largest = _LARGEST if boxes == [BODY] else theme.BODY_SIZE
    sizes = (text.fitting_size(*each, largest, _SMALLEST) for each in zip(slide.columns, boxes, strict=True))
    size = min(sizes, default=theme.BODY_SIZE)
    for holder, column, box in zip(holders, slide.columns, boxes, strict=True):
        theme.place(holder, box)
        text.write(holder.text_frame, column, size)
    match slide.figure:
        case Picture(path=path) as picture:
            figures.picture(page.shapes, picture, read(path), rest)
        case Chart() as chart:
            charts.draw(page.shapes, chart, rest)
        case Table() as table:
            figures.table(page.shapes, table, rest)
        case Code() as code:
            figures.code(page.shapes, code, rest)
    _number(page, layout)
    return page


def _regions(slide: Slide) -> tuple[Sequence[Box], Box]:
    """For its columns, and for its figure."""
    if len(slide.columns) == 2:
        return BODY.split(0.5), BODY
    if not (slide.columns and slide.figure):
        return [BODY] * len(slide.columns), BODY
    (column,) = slide.columns
    if isinstance(slide.figure, Table | Code) and len(column) <= 2:
        height = 36 * min(3, sum(text.lines(each.text, theme.BODY_SIZE, BODY.width) for each in column))
        below = BODY._replace(top=BODY.top + height + 12, height=BODY.height - height - 12)
        return [BODY._replace(height=height)], below
    left, right = BODY.split(0.4)
    return [left], right


def _fill(holder: Any, paragraphs: Sequence[Paragraph], box: Box, largest: int, smallest: int) -> None:
    text.write(holder.text_frame, paragraphs, text.fitting_size(paragraphs, box, largest, smallest))


def _number(page: Any, layout: Any) -> None:
    """The library copies every placeholder from the layout but this one."""
    holders = {each.placeholder_format.type: each for each in layout.placeholders}
    number, tree = deepcopy(holders[PP_PLACEHOLDER.SLIDE_NUMBER].element), page.shapes.element
    number.xpath(".//p:cNvPr")[0].set("id", str(tree.max_shape_id + 1))
    tree.insert_element_before(number, "p:extLst")

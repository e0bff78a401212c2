"""An empty 16:9 deck. The look is in its theme and layouts, so that slides which people add later match."""

import re
from typing import Any, NamedTuple

from pptx import Presentation
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

WIDTH, HEIGHT = 960, 540
MARGIN, GAP = 56, 32
COVER, ONE_COLUMN, DIVIDER, TWO_COLUMNS, TITLE_ONLY = range(5)
COVER_SIZE, TITLE_SIZE, BODY_SIZE = 46, 32, 24

_KEPT_LAYOUTS = (0, 1, 2, 3, 5)  # of the library's template, in the order above
_COLOURS = {"dk2": "14213D", "lt2": "F1F4F9", "accent2": "F59E0B", "accent3": "0D9488", "accent4": "64748B"}
_COLOURS |= {"accent5": "BE185D", "accent6": "7C3AED"}


class Box(NamedTuple):
    """In points."""

    left: float
    top: float
    width: float
    height: float

    @property
    def lengths(self) -> list[Pt]:
        return [Pt(each) for each in self]

    def split(self, share: float) -> tuple["Box", "Box"]:
        first = (self.width - GAP) * share
        second = Box(self.left + first + GAP, self.top, self.width - GAP - first, self.height)
        return self._replace(width=first), second


TITLE = Box(MARGIN, 24, WIDTH - 2 * MARGIN, 84)
BODY = Box(MARGIN, 132, WIDTH - 2 * MARGIN, 360)
COVER_TITLE = Box(80, 110, WIDTH - 160, 180)
COVER_TEXT = Box(80, 322, WIDTH - 160, 150)
_NUMBER = Box(WIDTH - MARGIN - 80, 502, 80, 24)


def empty_deck(accent: str) -> Any:
    deck: Any = Presentation()
    deck.slide_width, deck.slide_height = Pt(WIDTH), Pt(HEIGHT)
    deck.element.sldSz.attrib.pop("type", None)  # it says 4:3
    for at, layout in reversed(list(enumerate(deck.slide_layouts))):
        if at not in _KEPT_LAYOUTS:
            deck.slide_layouts.remove(layout)
    master, layouts = deck.slide_master, deck.slide_layouts
    _recolour(master.part.part_related_by(RELATIONSHIP_TYPE.THEME), _COLOURS | {"accent1": accent, "hlink": accent})

    title, body, date, footer, number = master.placeholders
    _style(title, TITLE, TITLE_SIZE, "tx2", is_title=True)
    _style(body, BODY, BODY_SIZE, "tx2", has_bullets=True)
    place(date, _NUMBER._replace(left=MARGIN, width=160))
    place(footer, _NUMBER._replace(left=240, width=480))
    place(number, _NUMBER)
    _rule(master, Box(MARGIN, 112, 56, 4), "accent1")
    for column, box in zip(list(layouts[TWO_COLUMNS].placeholders)[1:3], BODY.split(0.5), strict=True):
        _style(column, box, BODY_SIZE, "tx2", has_bullets=True)
    for layout, ground, ink in ((layouts[COVER], "tx2", "bg1"), (layouts[DIVIDER], "bg2", "tx2")):
        layout.element.set("showMasterSp", "0")
        fill = f"<p:bg {nsdecls('p', 'a')}><p:bgPr>{_fill(ground)}<a:effectLst/></p:bgPr></p:bg>"
        layout.element.cSld.insert(0, parse_xml(fill))
        _style(layout.placeholders[0], COVER_TITLE, COVER_SIZE, ink, is_title=True)
        _style(layout.placeholders[1], COVER_TEXT, BODY_SIZE, ink)
        _rule(layout, Box(COVER_TITLE.left, 302, 96, 6), "accent1")
    return deck


def place(shape: Any, box: Box) -> None:
    shape.left, shape.top, shape.width, shape.height = box.lengths


def _recolour(theme: Any, colours: dict[str, str]) -> None:
    xml = theme.blob.decode()
    for name, colour in colours.items():
        xml = re.sub(f"<a:{name}>.*?</a:{name}>", f'<a:{name}><a:srgbClr val="{colour}"/></a:{name}>', xml, flags=re.S)
    theme.blob = xml.encode()


def _style(shape: Any, box: Box, size: int, ink: str, *, is_title: bool = False, has_bullets: bool = False) -> None:
    place(shape, box)
    text = shape.element.txBody
    text.bodyPr.attrib.update({"lIns": "0", "rIns": "0", "tIns": "0", "bIns": "0", "anchor": "b" if is_title else "t"})
    bullet = '<a:buClr><a:schemeClr val="accent1"/></a:buClr>' if has_bullets else "<a:buNone/>"
    indent = Pt(28 * has_bullets)
    levels = "".join(
        f'<a:lvl{level}pPr algn="l" marL="{indent * level}" indent="{-indent}">'
        f'<a:spcBef><a:spcPts val="{0 if is_title else 1600 if level == 1 else 400}"/></a:spcBef>{bullet}'
        f'<a:defRPr sz="{(size if level == 1 else size - 3) * 100}" b="{is_title:d}" cap="none">{_fill(ink)}</a:defRPr>'
        f"</a:lvl{level}pPr>"
        for level in (1, 2, 3)
    )
    text.replace(text.xpath("a:lstStyle")[0], parse_xml(f"<a:lstStyle {nsdecls('a')}>{levels}</a:lstStyle>"))


def _rule(layout: Any, box: Box, colour: str) -> None:
    left, top, width, height = box.lengths
    tree = layout.shapes.element
    shape = (
        f'<p:sp {nsdecls("p", "a")}><p:nvSpPr><p:cNvPr id="{tree.max_shape_id + 1}" name="Rule"/><p:cNvSpPr/>'
        f'<p:nvPr userDrawn="1"/></p:nvSpPr><p:spPr><a:xfrm><a:off x="{left}" y="{top}"/>'
        f'<a:ext cx="{width}" cy="{height}"/></a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom>'
        f"{_fill(colour)}<a:ln><a:noFill/></a:ln></p:spPr></p:sp>"
    )
    tree.insert_element_before(parse_xml(shape), "p:extLst")


def _fill(colour: str) -> str:
    return f'<a:solidFill><a:schemeClr val="{colour}"/></a:solidFill>'

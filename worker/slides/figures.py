"""Pictures, tables and code on a slide."""

import re
from io import BytesIO
from typing import Any

from PIL import Image, ImageOps
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.util import Pt

from worker.slides import text
from worker.slides.outline import Code, Paragraph, Picture, Span, Table
from worker.slides.text import LINE_HEIGHT, Misfit
from worker.slides.theme import Box

MAX_PIXELS = 25_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")  # for some others, Pillow would start a program
_KEPT_PIXELS = (1920, 1080)
_LOSSLESS_BYTES = 300_000
_NUMBER = re.compile(r"\W{0,2}\d[\d.,]* ?\S{0,3}")
_PADDING = 12
_MONOSPACE_WIDTH = 0.61


def picture(shapes: Any, source: Picture, content: bytes, box: Box) -> None:
    encoded, (across, down) = _reduced(source.path, content)
    scale = min(box.width / across, box.height / down)
    width, height = across * scale, down * scale
    centred = Box(box.left + (box.width - width) / 2, box.top + (box.height - height) / 2, width, height)
    shapes.add_picture(encoded, *centred.lengths).element.xpath(".//p:cNvPr")[0].set("descr", source.description)


def _reduced(path: str, content: bytes) -> tuple[BytesIO, tuple[int, int]]:
    try:
        with Image.open(BytesIO(content), formats=_FORMATS) as original:
            if original.width * original.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(original).convert("RGBA")
    except Image.DecompressionBombError:
        raise Misfit(f"{path} has more than {MAX_PIXELS:,} pixels. Scale it down.") from None
    except (OSError, ValueError, SyntaxError):
        raise Misfit(f"{path} is not a whole PNG, JPEG, GIF or WebP image.") from None
    image.thumbnail(_KEPT_PIXELS)
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    flat.save(encoded := BytesIO(), "PNG")
    if encoded.tell() > _LOSSLESS_BYTES:
        flat.save(encoded := BytesIO(), "JPEG", quality=85)
    return encoded, flat.size


def table(shapes: Any, source: Table, box: Box) -> None:
    columns = list(zip(*source.rows, strict=True))
    weights = [min(max(text.letters(cell.text) for cell in column), 40) + 6 for column in columns]
    widths = [box.width * weight / sum(weights) for weight in weights]
    for size in (20, 18, 16, 14, 12):
        heights = [_row_height(row, widths, size) for row in source.rows]
        if sum(heights) <= box.height and min(widths) >= 3 * size:
            break
    else:
        raise Misfit("this slide's table does not fit. Keep to about 10 rows and 6 columns, or split it.")
    spare = min((box.height - sum(heights)) / len(heights), size)
    heights = [height + spare for height in heights]
    grid = shapes.add_table(len(heights), len(widths), *box._replace(height=sum(heights)).lengths).table
    for row, height in zip(grid.rows, heights, strict=True):
        row.height = Pt(height)
    for across, (column, width) in enumerate(zip(columns, widths, strict=True)):
        grid.columns[across].width = Pt(width)
        is_numeric = all(_NUMBER.fullmatch(each.text) for each in column[1:] if each.text)
        for down, content in enumerate(column):
            cell = grid.cell(down, across)
            text.write(cell.text_frame, [content], size)
            cell.text_frame.paragraphs[0].alignment = PP_ALIGN.RIGHT if is_numeric and across else PP_ALIGN.LEFT
            _shade(cell, down)


def _row_height(row: list[Paragraph], widths: list[float], size: int) -> float:
    count = max(text.lines(cell.text, size, width - 2 * _PADDING) for cell, width in zip(row, widths, strict=True))
    return count * size * LINE_HEIGHT + size * 0.8


def _shade(cell: Any, row: int) -> None:
    colours = MSO_THEME_COLOR
    cell.vertical_anchor = MSO_ANCHOR.MIDDLE
    cell.margin_left = cell.margin_right = Pt(_PADDING)
    cell.fill.solid()
    cell.fill.fore_color.theme_color = (
        colours.BACKGROUND_1 if row % 2 else colours.BACKGROUND_2 if row else colours.TEXT_2
    )
    for run in cell.text_frame.paragraphs[0].runs:
        run.font.color.theme_color = colours.TEXT_2 if row else colours.BACKGROUND_1


def code(shapes: Any, source: Code, box: Box) -> None:
    lines = source.text.split("\n")
    across = (box.width - 4 * _PADDING) / (_MONOSPACE_WIDTH * max(1, *map(text.letters, lines)))
    size = int(min(24, across, (box.height - 4 * _PADDING) / (LINE_HEIGHT * len(lines))))
    if size < 12:
        raise Misfit("this slide's code does not fit. Show fewer and shorter lines.")
    shape = shapes.add_textbox(*box._replace(height=len(lines) * size * LINE_HEIGHT + 4 * _PADDING).lengths)
    shape.fill.solid()
    shape.fill.fore_color.theme_color = MSO_THEME_COLOR.BACKGROUND_2
    frame = shape.text_frame
    frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Pt(2 * _PADDING)
    text.write(frame, [Paragraph([Span(line or " ", code=True)]) for line in lines], size)

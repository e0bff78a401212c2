"""Checks an image, and makes the copy of it that a model is shown."""

import hashlib
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING

from adapters.llm.messages import Image
from adapters.redaction import redact
from adapters.text import one_line, printable

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

MAX_IMAGE_BYTES = 20_000_000
"""Images: one file, as PNG, JPEG, GIF or WebP."""
MAX_PIXELS = 64_000_000
"""Images: the pixels of one file, before it is scaled down."""
MAX_IMAGES = 8
"""Images: those that come with one message, its thread included, or with one result of a tool."""
MAX_SIDE = 2_000
"""Images: the longer side, in pixels, of the copy that the model sees."""
_SHOWN_PIXELS = 1_600_000
"""Images: the pixels of the copy that the model sees."""
_LOSSLESS_BYTES = 500_000
_MAX_READS = 200_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")  # Pillow has many more, and runs Ghostscript for one of them
_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")

warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's own, of an image that is refused here


class ImageRefused(Exception):
    """Names the file and the cause."""


def is_image(name: str, content: bytes = b"") -> bool:
    """Whether it is one, or is named as one."""
    return name.lower().endswith(_SUFFIXES) or bool(_SIGNATURE.match(content))


def prepare(name: str, content: bytes, rows: tuple[int, int] | None = None) -> Image:
    """Upright, scaled down, and with none of its metadata. It can take a second, so call it in a thread.

    `rows` are the first and last row of pixels to show, if the image is tall.
    """
    from PIL import Image as pillow

    name = one_line(printable(redact(name)), 120)
    if len(content) > MAX_IMAGE_BYTES:
        raise ImageRefused(f"{name} is larger than {MAX_IMAGE_BYTES // 10**6} MB")
    if not _SIGNATURE.match(content):
        raise ImageRefused(f"{name} is not a PNG, JPEG, GIF or WebP image")
    too_many = ImageRefused(f"{name} has more than {MAX_PIXELS // 10**6} million pixels")
    try:
        with pillow.open(_BoundedFile(_without_png_metadata(content)), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:  # known from the header, so nothing is unpacked yet
                raise too_many
            width, height = opened.size
            full_height = height if height > max(MAX_SIDE * 3 // 2, width * 2) else 0
            if rows and full_height:
                first = min(rows[0], height)
                pixels = _scaled(opened.crop((0, first - 1, width, min(max(rows[1], first), height))))
            else:
                pixels = _scaled(opened)
            media_type, shown = _encoded(pixels, is_photo=opened.format == "JPEG")
    except pillow.DecompressionBombError:
        raise too_many from None
    except ImageRefused:
        raise
    except Exception as error:  # the decoders raise many kinds
        raise ImageRefused(f"{name} is damaged, and cannot be read as an image") from error
    return Image(
        name=name,
        sha256=hashlib.sha256(shown).hexdigest(),
        media_type=media_type,
        width=pixels.width,
        height=pixels.height,
        data=shown,
        full_height=full_height,
        original=content if full_height else b"",
    )


def how_to_enlarge(image: Image) -> str:
    """Empty unless it is tall."""
    how = "To enlarge a part, give read_file its rows of pixels as start_line and end_line, about 1,500 at a time."
    return f"The whole is {image.full_height:,} pixels tall. {how}" if image.full_height else ""


def prepare_all(files: Mapping[str, bytes]) -> tuple[tuple[Image, ...], list[str]]:
    """Those of a result's files that are images, and why any of them cannot be shown."""
    images: list[Image] = []
    refusals = []
    for name, content in files.items():
        try:
            if is_image(name, content) and len(images) >= MAX_IMAGES:
                refusals.append(f"{name} comes after the first {MAX_IMAGES} images")
            elif is_image(name, content):
                images.append(prepare(name, content))
        except ImageRefused as refusal:
            refusals.append(str(refusal))
    return tuple(images), refusals


class _BoundedFile(BytesIO):
    """Pillow skips junk a byte at a time, which takes many seconds in a large file."""

    _reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self._reads += 1
        return super().read(size) if self._reads < _MAX_READS else b""


def _without_png_metadata(content: bytes) -> bytes:
    """Pillow refuses a PNG whose colour profile or comment is damaged or large, which any browser would show."""
    kept, at = [content[:8]], 8
    while content.startswith(b"\x89PNG") and (kind := content[at + 4 : at + 8]).isalpha() and kind != b"IDAT":
        end = at + 12 + int.from_bytes(content[at : at + 4])
        if kind in (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"acTL", b"fcTL"):
            kept.append(content[at:end])
        at = end
    return b"".join([*kept, content[at:]])


def _scaled(opened: "Pixels") -> "Pixels":
    from PIL import Image as pillow
    from PIL import ImageOps

    scale = min(1, MAX_SIDE / max(opened.size), (_SHOWN_PIXELS / (opened.width * opened.height)) ** 0.5)
    size = max(1, int(opened.width * scale)), max(1, int(opened.height * scale))
    opened.draft("RGB", size)  # a JPEG is then decoded at a fraction of its size
    pixels = opened.point(lambda level: level / 257) if opened.mode == "I;16" else opened
    pixels = pixels.convert("RGBA" if pixels.has_transparency_data else "RGB").resize(size, reducing_gap=2)
    with suppress(Exception):  # a browser shows it as it is if its EXIF is damaged
        pixels = ImageOps.exif_transpose(pixels)
    # Providers put black behind what is transparent, which hides a diagram's lines.
    page = pillow.new("RGB", pixels.size, "white")
    page.paste(pixels, mask=pixels if pixels.mode == "RGBA" else None)
    return page


def _encoded(pixels: "Pixels", *, is_photo: bool) -> tuple[str, bytes]:
    """PNG keeps small text sharp, but a photograph would fill the request."""
    if not is_photo:
        pixels.save(png := BytesIO(), "PNG", compress_level=3)
        if png.tell() <= _LOSSLESS_BYTES:
            return "image/png", png.getvalue()
    pixels.save(jpeg := BytesIO(), "JPEG", quality=85)
    return "image/jpeg", jpeg.getvalue()

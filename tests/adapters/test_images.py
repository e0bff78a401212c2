"""What a model is shown of an image file."""

import random
import struct
import zlib
from io import BytesIO

import pytest
from PIL import Image as pillow

from adapters.images import MAX_IMAGE_BYTES, MAX_IMAGES, ImageRefused, how_to_enlarge, prepare, prepare_all


def saved(picture, kind="PNG", **options):
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def shown(content, name="shot.png"):
    image = prepare(name, content)
    picture = pillow.open(BytesIO(image.data))
    assert (picture.size, picture.get_format_mimetype()) == ((image.width, image.height), image.media_type)
    return picture


def claiming(width, height):
    """A small PNG whose header gives this size."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return RED[:12] + header + struct.pack(">I", zlib.crc32(header)) + RED[33:]


RED = saved(pillow.new("RGB", (40, 20), "red"))


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "seen"),
    [
        ("RGB", "red", "WEBP", (255, 0, 0)),
        ("P", "red", "GIF", (255, 0, 0)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 0), "PNG", (255, 255, 255)),
        ("I;16", 32_896, "PNG", (128, 128, 128)),
        ("1", 0, "PNG", (0, 0, 0)),
    ],
)
def test_each_kind_looks_as_it_does_to_a_person_whatever_its_name(mode, colour, kind, seen):
    picture = shown(saved(pillow.new(mode, (40, 20), colour), kind))
    assert picture.size == (40, 20) and picture.getpixel((5, 5)) == pytest.approx(seen, abs=4)


@pytest.mark.parametrize(("size", "scaled"), [((2880, 1800), (1600, 1000)), ((2, 8000), (1, 2000))])
def test_a_large_image_is_scaled_down(size, scaled):
    assert shown(saved(pillow.new("L", size))).size == scaled


def test_a_photograph_is_turned_upright_and_loses_its_metadata():
    exif = pillow.Exif()
    exif.update({0x0112: 6, 0x010F: "Where it was taken"})
    content = saved(pillow.new("RGB", (40, 20)), "JPEG", exif=exif, comment="Where it was taken")
    assert shown(content).size == (20, 40) and b"Where" not in prepare("a.jpg", content).data


def test_damage_to_what_nobody_sees_does_not_matter():
    content = saved(pillow.new("RGB", (40, 20), "red"), icc_profile=b"a profile")
    assert shown(content.replace(b"ICC Profile", b"ICC Damaged")).getpixel((5, 5)) == (255, 0, 0)
    assert shown(saved(pillow.new("RGB", (40, 20)), "JPEG", exif=b"Exif\0\0garbage!!")).size == (40, 20)


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP"])
def test_an_animation_shows_its_first_frame(kind):
    red, blue = (pillow.new("RGB", (40, 20), colour) for colour in ("red", "blue"))
    picture = shown(saved(red, kind, save_all=True, append_images=[blue]))
    assert picture.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=4)


def test_a_whole_page_is_kept_and_can_be_shown_in_parts():
    page = pillow.new("L", (100, 6_000))
    page.paste(255, (0, 4_000, 100, 6_000))
    whole, part = prepare("page.png", saved(page)), prepare("page.png", saved(page), (4_001, 9_000))
    assert (whole.width, whole.original) == (33, saved(page)) and "6,000 pixels tall" in how_to_enlarge(whole)
    assert (part.width, pillow.open(BytesIO(part.data)).getextrema()[0]) == (100, (255, 255))
    assert prepare("shot.png", RED, (1, 5)) == prepare("shot.png", RED)


def test_a_png_that_does_not_compress_becomes_a_jpeg():
    noise = pillow.frombytes("RGB", (500, 500), random.Random(1).randbytes(750_000))
    assert shown(saved(noise)).format == "JPEG"


@pytest.mark.parametrize(
    ("content", "why"),
    [
        pytest.param(b"<html>Sign in</html>", "is not a PNG, JPEG, GIF or WebP image", id="mislabelled"),
        pytest.param(b"", "is not a PNG", id="empty"),
        pytest.param(b"\xff\xd8" + b"\xff" * 300_000 + saved(pillow.new("L", (1, 1)), "JPEG")[2:], "is dam", id="junk"),
        pytest.param(RED[:50], "is damaged", id="cut short"),
        pytest.param(claiming(9_000, 9_000), "has more than 64 million pixels", id="many pixels"),
        pytest.param(claiming(12_000, 12_000), "has more than 64 million pixels", id="what Pillow warns of"),
        pytest.param(claiming(90_000, 90_000), "has more than 64 million pixels", id="what Pillow refuses"),
    ],
)
@pytest.mark.filterwarnings("ignore:Image size")
def test_a_bad_image_is_refused_by_name(content, why):
    with pytest.raises(ImageRefused, match=f"^shot.png {why}"):
        prepare("shot.png", content)


def test_a_result_shows_its_first_images_and_names_the_rest():
    files = {"log.txt": b"text", "big.png": RED + bytes(MAX_IMAGE_BYTES)} | {f"{n}.bin": RED for n in range(9)}
    images, refusals = prepare_all(files)
    assert len(images) == MAX_IMAGES
    assert refusals == ["big.png is larger than 20 MB", "8.bin comes after the first 8 images"]

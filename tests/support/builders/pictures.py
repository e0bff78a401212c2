"""Small image files."""

from io import BytesIO

from PIL import Image


def png(width):
    """Its width tells it from the others."""
    Image.new("RGB", (width, 8), "teal").save(file := BytesIO(), "PNG")
    return file.getvalue()

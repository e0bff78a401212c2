"""Small image files."""

from io import BytesIO

from PIL import Image


def png(width, height=8):
    """Its width tells it from the others."""
    Image.new("RGB", (width, height), "teal").save(file := BytesIO(), "PNG")
    return file.getvalue()

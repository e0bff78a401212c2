"""An image such as a person would attach."""

from io import BytesIO

from PIL import Image, ImageDraw


def screenshot(words="502 Bad Gateway", size=(320, 200), kind="PNG"):
    page = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(page)
    pen.rectangle((0, 0, size[0], size[1] // 8), "steelblue")
    pen.text((size[0] // 16, size[1] // 4), words, "firebrick", font_size=size[0] // 14)
    page.save(content := BytesIO(), kind)
    return content.getvalue()

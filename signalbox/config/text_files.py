"""Files that people edit, as any editor saves them."""

import re
from pathlib import Path

from signalbox.errors import Problem

_UTF_16 = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


def decode(content: bytes, file: Path) -> str:
    try:
        text = content.decode(_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Problem(f"{file}: line {line} is not UTF-8; save the file as UTF-8") from None
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def extended(content: bytes, addition: str) -> bytes:
    """With `addition` at its end, in the encoding and line ending that it already has."""
    encoding = _encoding(content)
    ending = "\r\n" if "\r\n".encode(encoding) in content else "\n"
    return content + addition.replace("\n", ending).encode(encoding)


def _encoding(content: bytes) -> str:
    return _UTF_16.get(content[:2], "utf-8")

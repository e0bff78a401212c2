"""Files that people edit, as any editor saves them."""

import re
from pathlib import Path

from adapters.text import byte_order_mark, decoded, encoded
from signalbox.errors import Problem


def decode(content: bytes, file: Path) -> str:
    try:
        text = decoded(content, "strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Problem(f"{file}: line {line} is not UTF-8; save the file as UTF-8") from None
    return re.sub(r"\r\n?", "\n", text)


def extended(content: bytes, addition: str) -> bytes:
    """With `addition` at its end, in the encoding and line ending that it already has."""
    mark = byte_order_mark(content)
    ending = "\r\n" if encoded("\r\n", mark) in content else "\n"
    return content + encoded(addition.replace("\n", ending), mark)

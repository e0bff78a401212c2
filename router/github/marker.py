"""The hidden last line by which each of our posts can be found again.

It holds the write's key and a checksum of the words above it, so a copy under other words marks nothing. With a
personal token, authorship cannot tell.
"""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

# Posts by earlier versions have no checksum.
_MARKER = re.compile(r"^<!-- signalbox:([\w.]+?)(?:__([0-9a-f]{8}))? -->\s*\Z", re.MULTILINE)


def marked(text: str, key: str) -> str:
    return f"{text}\n\n<!-- signalbox:{key}__{checksum(text)} -->"


def unmarked(body: str) -> str:
    return _MARKER.sub("", body).rstrip()


def checksum(text: str) -> str:
    """Of letters and digits only, so that no tidying of spaces or line ends changes it."""
    words = re.sub(r"\W", "", unicodedata.normalize("NFKC", text))
    return hashlib.sha256(words.encode()).hexdigest()[:8]


def key_of(body: str | None) -> str | None:
    """None unless the words are still those that were marked."""
    match = _MARKER.search(body or "")
    return match[1] if match and match[2] in (None, checksum(match.string[: match.start()])) else None


def was_marked(body: str | None) -> bool:
    """Whether some of it may be our words, whatever has been changed or added since."""
    return re.search(r"^<!-- signalbox:", body or "", re.MULTILINE) is not None


def key_posted_with(item: Mapping[str, Any]) -> str | None:
    """For a look-up, where a post that someone has since edited must still be found."""
    match = _MARKER.search(item.get("body") or "")
    # A review has no such date. It cannot be deleted either, so it is found before any copy.
    may_be_edited = "updated_at" not in item or item["updated_at"] != item.get("created_at")
    return match[1] if match and may_be_edited else key_of(item.get("body"))

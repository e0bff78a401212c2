"""The hidden last line by which each of our posts can be found again."""

import re

_MARKER = re.compile(r"^<!-- signalbox:([\w.]+) -->\s*\Z", re.MULTILINE)


def marked(text: str, key: str) -> str:
    return f"{text}\n\n<!-- signalbox:{key} -->"


def key_of(body: str | None) -> str | None:
    match = _MARKER.search(body or "")
    return match[1] if match else None

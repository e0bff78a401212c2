"""Marks text from outside as data, with its author, before any model sees it."""

import re
from html import escape

TAGS = "(?:request|message|data|task)"  # as a pattern: all that `quoted` is given

_OUR_MARKS = re.compile(rf"<(?=\s*+/?\s*+{TAGS}\b)|\[(?=\s*signalbox\s*\])", re.IGNORECASE)
_ESCAPES = {"<": "&lt;", "[": "&#91;"}


def quoted(tag: str, text: str, **attributes: str | None) -> str:
    """Wraps `text` so that it can neither close its own tag nor pass for a note from Signalbox."""
    named = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<{tag}{named}>\n{_OUR_MARKS.sub(lambda mark: _ESCAPES[mark[0]], text.strip())}\n</{tag}>"

"""Finding the agent's name in what a person said, as opposed to what they quoted."""

import re
from functools import lru_cache
from html.parser import HTMLParser

from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_NOT_SAID = frozenset({"blockquote", "code", "pre", "del", "s", "strike", "script", "style", "textarea"})


class _SaidText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._open: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.pieces.append(" ")
        if tag in _NOT_SAID:
            self._open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        self.pieces.append(" ")
        if self._open and self._open[-1] == tag:
            self._open.pop()

    def handle_data(self, data: str) -> None:
        if not self._open:
            self.pieces.append(data)


def said(markdown: str) -> str:
    """The text outside code, quotes, struck-out words and HTML comments."""
    # A comment that is never closed hides everything after it.
    html = re.sub(r"<!--.*?(-->|\Z)", " ", _MARKDOWN.render(markdown), flags=re.DOTALL)
    parser = _SaidText()
    parser.feed(html)
    parser.close()
    return "".join(parser.pieces)


def mention_pattern(name: str) -> str:
    return rf"(?<![\w@/.+-])@{re.escape(name)}(?:\[bot\])?(?![\w/@-]|\.\w)"


@lru_cache(maxsize=16)  # each rule asks about the same text
def mentions(markdown: str, name: str) -> bool:
    if f"@{name}".lower() not in markdown.lower():
        return False
    if markdown.lower().startswith(f"@{name} ".lower()):  # nothing can have opened a quote yet
        return True
    return re.search(mention_pattern(name), said(markdown), re.IGNORECASE) is not None

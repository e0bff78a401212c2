"""Other people's text as HTML that does nothing and hides nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from adapters.redaction import redact_known

# Longer text is shown as it was written: the parser is slow enough for one message to hold up a page.
_MAX_MARKDOWN_CHARS = 20_000
# Controls, and whatever has no width or changes the order in which its neighbours are displayed.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164"
    "\ud800-\udfff\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e01ef]"
)
_SAFE_LINK = re.compile(r"https?://[^/\\\s]|mailto:", re.IGNORECASE)


def exact(text: str) -> Markup:
    """Every character as it is, and those that cannot be seen by their code."""
    return Markup(_UNSEEN.sub(_spell, escape(redact_known(text))))


def markdown(text: str) -> Markup:
    if len(text) > _MAX_MARKDOWN_CHARS:
        return Markup('<pre class="verbatim">{}</pre>').format(exact(text))
    return _rendered(redact_known(text))


def is_safe_link(url: str) -> bool:
    return bool(_SAFE_LINK.match(url))


@lru_cache(512)
def _rendered(text: str) -> Markup:
    return Markup(_UNSEEN.sub(_spell, _PARSER.render(text)))


def _spell(match: re.Match[str]) -> str:
    return f'<span class="unseen">U+{ord(match[0]):04X}</span>'


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_safe_link(url)


class _Renderer(RendererHTML):
    """Writes no attribute from the text but a link's address, which the parser has percent-encoded."""

    def renderAttrs(self, token: Token) -> str:  # type: ignore[override]
        if token.type == "link_open":
            return f' href="{escape(token.attrs["href"])}" rel="noopener noreferrer nofollow" target="_blank"'
        return f' start="{int(token.attrs["start"])}"' if "start" in token.attrs else ""

    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return f"<pre><code>{escape(tokens[idx].content)}</code></pre>\n"

    def heading_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return '<p class="heading">'  # so that a message cannot pass for part of the page

    def heading_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "</p>\n"

    def link_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """Says where a link leads, since its words can claim anything."""
        opening = next(tokens[at] for at in range(idx, -1, -1) if tokens[at].type == "link_open")
        try:
            host = urlsplit(str(opening.attrs["href"])).hostname
        except ValueError:
            host = None
        return f'</a> <span class="host">({escape(host)})</span>' if host else "</a>"


# A link definition renders as nothing, which would let a text carry words that its reader never sees.
_PARSER = (
    _Parser("commonmark", {"html": False, "breaks": True}, renderer_cls=_Renderer)
    .enable(["table", "strikethrough"])
    .disable(["image", "reference"])
)

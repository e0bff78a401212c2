"""Other people's text as HTML that does nothing and hides nothing."""

import re
from urllib.parse import quote, urlsplit

from markupsafe import Markup, escape
from pyromark.event import Event, Range

from adapters.redaction import redact_known
from rules.text.markdown import events_with_ranges, has_link_definitions, is_too_deep, normalised

# Text that is longer, has more markup or nests deeper is shown as it was written, since a page holds many.
_MAX_MARKDOWN_CHARS = 20_000
_MAX_EVENTS = 8_000
_MAX_DEPTH = 40
_MAX_MARKED = 1_000  # further unseen characters get their code, but no element
# Controls, and whatever has no width or changes the order in which its neighbours are displayed.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164"
    "\ud800-\udfff\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e01ef]"
)
_SAFE_LINK = re.compile(r"https?://[^/\\\s]|mailto:", re.IGNORECASE)
_ELEMENTS = {
    "Paragraph": "p",
    "HtmlBlock": "p",
    "Item": "li",
    "Emphasis": "em",
    "Strong": "strong",
    "TableRow": "tr",
}


def exact(text: str) -> Markup:
    """Every character as it is, and those that cannot be seen by their code."""
    return _with_unseen_spelt(escape(redact_known(text)))


def markdown(text: str) -> Markup:
    html = _rendered(normalised(redact_known(text))) if len(text) <= _MAX_MARKDOWN_CHARS else None
    return Markup('<pre class="verbatim">{}</pre>').format(exact(text)) if html is None else _with_unseen_spelt(html)


def is_safe_link(url: str) -> bool:
    return bool(_SAFE_LINK.match(url))


def _with_unseen_spelt(html: str) -> Markup:
    marked, count = _UNSEEN.subn(lambda it: f'<span class="unseen">U+{ord(it[0]):04X}</span>', html, _MAX_MARKED)
    if count == _MAX_MARKED:
        marked = marked.translate({ord(each): f"[U+{ord(each):04X}]" for each in set(_UNSEEN.findall(marked))})
    return Markup(marked)


def _rendered(text: str) -> str | None:
    # A link definition renders as nothing, which would let a text carry words that its reader never sees.
    if has_link_definitions(text) or is_too_deep(text):
        return None
    source = text.encode()
    html: list[str] = []
    ends: list[str] = []
    for event, span in events_with_ranges(text):
        if len(html) > _MAX_EVENTS or len(ends) > _MAX_DEPTH:
            return None
        match event:
            case {"Start": _}:
                start, end = _around(event, source, span, is_in_head=ends[-1:] == ["</tr></thead>"])
                html.append(start)
                ends.append(end)
            case {"End": _}:
                html.append(ends.pop())
            case {"Text": str(words)} | {"InlineHtml": str(words)}:
                html.append(escape(words))
            case {"Html": str(words)}:
                html.append(str(escape(words)).replace("\n", "<br>\n"))
            case {"Code": str(words)}:
                html.append(f"<code>{escape(words)}</code>")
            case "Rule":
                html.append("<hr>\n")
            case _:
                html.append("<br>\n")
    return "".join(html)


def _around(event: Event, source: bytes, span: Range, *, is_in_head: bool) -> tuple[str, str]:
    """What goes before and after an element's content. No attribute comes from the text but a link's address."""
    match event:
        case {"Start": {"Link": {"dest_url": str(url), "link_type": kind}}}:
            return _link(f"mailto:{url}" if kind == "Email" else url)
        case {"Start": {"Image": {"dest_url": str(url)}}}:
            start, end = _link(url)
            return f"!{start}", end
        case {"Start": {"Heading": _}}:
            return '<p class="heading">', "</p>\n"  # so that a message cannot pass for part of the page
        case {"Start": {"CodeBlock": _}}:
            return "<pre><code>", "</code></pre>\n"
        case {"Start": {"List": first}}:
            return ("<ul>", "</ul>\n") if first is None else (f'<ol start="{first}">', "</ol>\n")
        case {"Start": "Strikethrough"}:  # one tilde means "about"
            return ("<s>", "</s>") if source.startswith(b"~~", span["start"]) else ("~", "~")
        case {"Start": "TableHead"}:
            return "<thead><tr>", "</tr></thead>"
        case {"Start": "TableCell"}:
            element = "th" if is_in_head else "td"
        case {"Start": str(name)}:
            element = _ELEMENTS[name]
        case {"Start": {"Table": _}}:
            element = "table"
        case _:
            element = "blockquote"
    return f"<{element}>", f"</{element}>"


def _link(url: str) -> tuple[str, str]:
    """Says where it leads, since its words can claim anything."""
    if not is_safe_link(url):
        return "[", f"]({escape(url)})"
    address = quote(url, safe="%;/?:@&=+$,!*'()#")
    host = urlsplit(address).hostname
    start = f'<a href="{escape(address)}" rel="noopener noreferrer nofollow" target="_blank">'
    return start, f'</a> <span class="host">({escape(host)})</span>' if host else "</a>"

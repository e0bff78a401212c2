"""What Slack shows of a message beside its `text`, as Markdown: Block Kit's blocks, and attachments.

Apps send any shape, and Slack keeps adding kinds. So nothing here is validated: what is known is read wherever it
stands, and the rest is named.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from adapters.text import one_line, storable
from router.messages.markdown import code_span, fenced
from router.slack.mrkdwn import to_markdown, unescaped
from rules.events import Attachment

_MAX_PARTS = 50_000
"""Messages: the blocks, elements and cells that are read of one Slack message. The worker is told of the rest."""
_MAX_DEPTH = 20
_CONVERTED_CHARS = 40_000  # the rest keeps Slack's markup
_CUT = "[the rest of this message is too large to read]"
# Slack's own words for a message that has nothing but blocks.
PLACEHOLDERS = frozenset({"[no preview available]", "This content can't be displayed."})

# The fields that hold something to see, in the order in which Slack draws them.
_SHOWN = (
    *("hero_image", "title", "rich_text_title", "subtitle", "caption", "label", "name", "status", "text", "body"),
    *("description", "details", "fields", "elements", "element", "child_blocks", "blocks", "block", "rows", "items"),
    *("tasks", "output", "sources", "hint", "subtext", "accessory", "actions"),
)
_CONTAINERS = frozenset(
    {
        *("", "section", "header", "context", "actions", "context_actions", "input", "rich_text", "divider", "card"),
        *("carousel", "container", "layout", "plan", "task_card", "action_cell"),
    }
)
_CHOSEN = (
    *("initial_value", "initial_option", "initial_options", "selected_options", "initial_date", "initial_time"),
    *("initial_date_time", "initial_user", "initial_users", "initial_channel", "initial_channels"),
    *("initial_conversation", "initial_conversations"),
)
_CONTROL = re.compile(r".*(?:select|picker|_input)|checkboxes|radio_buttons|overflow")
_MENTIONS = {
    "user": ("@", "user_id"),
    "canvas_user_mention": ("@", "user_id"),
    "usergroup": ("@", "usergroup_id"),
    "team": ("@", "team_id"),
    "broadcast": ("@", "range"),
    "channel": ("#", "channel_id"),
    "color": ("", "value"),
}
_WORD = re.compile(r"[^\W_]+|[\[|]|[^\x00-\x7f\s•◦▪]")  # with emoji, and without emphasis or bullets
_STYLES = {"bold": "**", "italic": "_", "strike": "~~"}
_FILE_ID = re.compile(r"F[A-Z0-9]{1,63}")
_FILE_ADDRESS = re.compile(rf"https://[^/]+/(?:files-pri/\w+-|files/\w+/)({_FILE_ID.pattern})\b")

Node = dict[str, Any]


class Shown(NamedTuple):
    text: str = ""
    files: tuple[Attachment, ...] = ()  # those on Slack that the text only names


def shown_beside(text: str, blocks: Iterable[Any], attachments: Iterable[Any]) -> Shown:
    """`text` is the message's own, as Markdown. What only repeats it is left out."""
    reader = _Reader()
    parts = _unsaid(text, [*map(reader.read, blocks), *map(reader.attachment, attachments)])
    shown = storable(_joined("\n\n", *parts, _CUT if reader.is_cut else ""))
    return Shown(shown, tuple(reader.files.values()) if shown else ())


def is_rich_text(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "rich_text"


def is_page_preview(attachment: Any) -> bool:
    """Of a person's attachments. A preview of a Slack message, or one that an app made, is no web page."""
    telltales = ("is_share", "is_msg_unfurl", "is_app_unfurl", "blocks", "fields")
    return not any(map(_node(attachment).get, telltales))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class _Reader:
    """Reads one message, within one allowance."""

    def __init__(self) -> None:
        self.is_cut = False
        self.files: dict[str, Attachment] = {}
        self._parts = self._depth = self._converted = 0

    def read(self, value: Any, between: str = "\n") -> str:
        if not isinstance(value, dict | list):
            return _string(value)
        self._parts += 1
        if self._parts > _MAX_PARTS or self._depth >= _MAX_DEPTH:
            self.is_cut = True
            return ""
        self._depth += 1
        text = _joined(between, *map(self.read, value)) if isinstance(value, list) else self._element(value)
        self._depth -= 1
        return text

    def attachment(self, value: Any) -> str:
        """An app's report, a forwarded message, or a table that someone pasted."""
        return self.read(_node(value) | {"type": "attachment"})

    def _element(self, node: Node) -> str:
        match kind := _string(node.get("type")):
            case "attachment":
                return self._attachment(node)
            case "mrkdwn":
                return self._mrkdwn(node.get("text"))
            case "plain_text":
                return unescaped(self.read(node.get("text")))
            case "markdown" | "raw_text" | "raw_number" | "tag":
                return self.read(node.get("text")) or _string(node.get("value"))
            case "text":
                return _styled(_string(node.get("text")), _node(node.get("style")))
            case "emoji":
                return f":{_string(node.get('name'))}:"
            case "date":
                return _string(node.get("fallback")) or _moment(node.get("timestamp"))
            case "link" | "url" | "citation":
                return _link(self.read(node.get("text")), node.get("url"))
            case _ if kind in _MENTIONS:
                sign, field = _MENTIONS[kind]
                return sign + _string(node.get(field))
            case "rich_text_section":
                return self.read(node.get("elements"), "").strip("\n")
            case "rich_text_quote":
                return "> " + self.read(node.get("elements"), "").strip("\n").replace("\n", "\n> ") + "\n"
            case "rich_text_preformatted":
                return fenced(self.read([_node(each) | {"style": None} for each in listed(node.get("elements"))], ""))
            case "rich_text_list":
                return self._list(node)
            case "table" | "data_table":
                return _joined("\n", self.read(node.get("caption")), *map(self._row, listed(node.get("rows"))))
            case "data_visualization":
                return _joined("\n", _named("chart", self.read(node.get("title"))), *self._chart(node.get("chart")))
            case "image":
                return self._file("image", _node(node.get("slack_file")), *self._fields(node, "title", "alt_text"))
            case "video":
                title = _link(self.read(node.get("title")), node.get("title_url") or node.get("video_url"))
                about = self._fields(node, "alt_text", "description", "author_name", "provider_name")
                return _named(kind, title, *_unsaid(title, about))
            case "alert":
                return _named(kind, *self._fields(node, "level", "text"))
            case "button" | "workflow_button" | "icon_button":
                return _named("button", _link(self.read(node.get("text")), node.get("url")))
            case _ if _CONTROL.fullmatch(kind):
                return self._control(kind, node)
            case _ if kind in _CONTAINERS:
                return _joined("\n", *self._fields(node, *_SHOWN))
        words = _joined("\n", *self._fields(node, *_SHOWN)) or self.read(node.get("fallback"))
        file = _node(node.get("file"))
        return _named(kind, _link(words or _string(file.get("title") or file.get("name")), node.get("url")))

    def _fields(self, node: Node, *names: str) -> list[str]:
        return [self.read(node[name]) for name in names if name in node]

    def _file(self, kind: str, file: Node, *about: str) -> str:
        """Only its id is kept. An address in a message is never fetched."""
        in_address = _FILE_ADDRESS.match(_string(file.get("url")))
        file_id = _string(file.get("id")) or (in_address[1] if in_address else "")
        if _FILE_ID.fullmatch(file_id):
            name = storable(one_line(next(filter(None, about), file_id), 200))
            self.files.setdefault(file_id, Attachment(id=file_id, name=name))
        return _named(kind, *about)

    def _mrkdwn(self, value: Any) -> str:
        text = _string(value)
        self._converted += len(text)
        return to_markdown(text) if text and self._converted <= _CONVERTED_CHARS else text

    def _list(self, node: Node) -> str:
        indent, offset = (each if isinstance(each, int) else 0 for each in (node.get("indent"), node.get("offset")))
        items = enumerate(map(self.read, listed(node.get("elements"))), offset % 10**6 + 1)
        is_ordered = node.get("style") == "ordered"
        return "\n".join(f"{'    ' * min(indent, 8)}{f'{n}.' if is_ordered else '-'} {item}" for n, item in items)

    def _row(self, row: Any) -> str:
        cells = (" ".join(self.read(cell).split()).replace("|", "\\|") for cell in listed(row))
        return f"| {' | '.join(cells)} |"

    def _chart(self, value: Any) -> Iterable[str]:
        chart = _node(value)
        for series in map(_node, [{"data": chart.get("segments")}, *listed(chart.get("series"))]):
            points = (_joined(" ", *self._fields(_node(each), "label", "value")) for each in listed(series.get("data")))
            yield _joined(": ", _string(series.get("name")), _joined(", ", *points))

    def _control(self, kind: str, node: Node) -> str:
        chosen = _joined(", ", *(self.read(node[name], ", ") for name in _CHOSEN if name in node))
        # A menu's options are out of sight until it is opened.
        options = self.read(node.get("options"), ", ") if kind in ("checkboxes", "radio_buttons") else ""
        prompt = options or self.read(node.get("placeholder") or node.get("text"))
        return _named(kind, prompt, f"set to {chosen}" if chosen else "")

    def _attachment(self, card: Node) -> str:
        is_forwarded = card.get("is_share") or card.get("is_msg_unfurl")
        text = self._mrkdwn(_unless_placeholder(card.get("text")))
        forwarded = [_node(_node(each).get("message")) for each in listed(card.get("message_blocks"))]
        blocks = [block for message in (card, *forwarded) for block in listed(message.get("blocks"))]
        cards = [each for message in (card, *forwarded) for each in listed(message.get("attachments"))]
        files = [_node(each) for message in (card, *forwarded) for each in listed(message.get("files"))]
        author = unescaped(_string(card.get("author_name") or card.get("author_subname") or card.get("service_name")))
        body = _joined(
            "\n",
            self._mrkdwn(card.get("pretext")),
            "" if is_forwarded else _link(author, card.get("author_link")) if author else "",
            _link(self._mrkdwn(card.get("title")), card.get("title_link")),
            text,
            *map(self._field, listed(card.get("fields"))),
            *_unsaid(text, [*map(self.read, blocks), *map(self.attachment, cards)]),
            *dict.fromkeys(self._file("file", file, _string(file.get("name"))) for file in files),
        )
        return _joined(
            "\n",
            f"Forwarded from {author or 'someone'}:" if is_forwarded else "",
            body or self._mrkdwn(_unless_placeholder(card.get("fallback"))),
            _named("image") if card.get("image_url") else "",
            _named("video") if card.get("video_html") or card.get("video_url") else "",
            _joined(" | ", self._mrkdwn(card.get("footer")), _moment(card.get("ts"))),
            self.read(card.get("actions"), " "),
        ) or _named("attachment")

    def _field(self, value: Any) -> str:
        field = _node(value)
        title, text = unescaped(_string(field.get("title"))), self._mrkdwn(field.get("value"))
        return _joined(":\n" if "\n" in text else ": ", title, text)


def _unsaid(text: str, parts: list[str]) -> list[str]:
    """Those that `text` does not say already. Apps fill it with a copy of their blocks, for notifications."""
    if not text:
        return parts
    said = _words(text)
    # Each is a search of the whole text, and Slack allows a message no more than this many.
    searched, rest = parts[:150], parts[150:]
    return [*(part for part in searched if _words(part) not in said), *rest]


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text))} "


def _node(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def _string(value: Any) -> str:
    return value if isinstance(value, str) else str(value) if type(value) in (int, float) else ""


def _unless_placeholder(value: Any) -> str:
    return "" if _string(value) in PLACEHOLDERS else _string(value)


def _joined(between: str, *parts: str) -> str:
    return between.join(filter(None, parts))


def _named(kind: str, *about: str) -> str:
    return f"[{_joined(': ', one_line(kind, 60).replace('_', ' '), _joined('; ', *dict.fromkeys(about)))}]"


def _link(label: str, target: Any) -> str:
    url = _string(target)
    return f"[{label}]({url})" if label and url and url not in (label, f"http://{label}") else label or url


def _styled(text: str, style: Node) -> str:
    if not (words := text.strip()):
        return text
    marked = code_span(words) if style.get("code") else words
    for name, mark in _STYLES.items():
        marked = f"{mark}{marked}{mark}" if style.get(name) else marked
    return text.replace(words, marked, 1)


def _moment(timestamp: Any) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return f"{datetime.fromtimestamp(float(_string(timestamp)), UTC):%Y-%m-%d %H:%M:%S} UTC"
    return ""

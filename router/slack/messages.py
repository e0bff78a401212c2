"""A Slack message as an `Event`, whether it was delivered or read from history."""

from router.slack import blocks
from router.slack.mrkdwn import to_markdown
from router.slack.names import METADATA_TYPE, place_of, time_of
from router.slack.payloads import Change, Message
from rules.events import Actor, Attachment, Event, Exposure, Form
from rules.sources import SLACK

# Any other subtype is Slack's own note, such as "joined the channel".
SPOKEN = frozenset({"", "bot_message", "file_share", "me_message", "thread_broadcast"})
_SLACKBOT = "USLACKBOT"


class NoEvent(Exception):
    """Well formed, but nothing to route."""


def require_spoken(subtype: str) -> None:
    if subtype not in SPOKEN:
        raise NoEvent(f"Signalbox does not act on messages of the subtype {subtype[:60]}")


def posted(kind: str, message: Message, channel: str, exposure: Exposure | None, recipient: str | None) -> Event:
    require_spoken(message.subtype)
    author = message.user or message.bot_id
    if author is None:
        raise NoEvent("the message has no author")
    is_bot = bool(message.bot_id) or message.subtype == "bot_message" or author == _SLACKBOT
    is_marked = is_bot and message.metadata is not None and message.metadata.event_type == METADATA_TYPE
    is_ours = is_marked or author == recipient
    # Our own text is only a shortened copy of our blocks.
    text = (blocks.shown_beside("", blocks.listed(message.blocks), ()).text if is_ours else "") or _text(message.text)
    beside = blocks.Shown() if is_ours else _context(message, text, is_bot)
    return Event(
        source=SLACK,
        kind=kind,
        form=Form.MESSAGE,
        key=f"{SLACK}:{channel}:{message.ts}",
        occurred_at=time_of(message.ts),
        sender=Actor(source=SLACK, id=author, login=author, is_bot=is_bot),
        exposure=exposure,
        place=place_of(channel, message.thread_ts or message.ts),
        text=text,
        context=beside.text,
        embedded=beside.files,
        files=tuple(Attachment(id=file.id, name=file.name or file.id) for file in message.files or ()),
        anchor=message.ts,
        has_our_marker=is_ours,
        edited_at=time_of(message.edited.ts) if message.edited else None,
        recipient=recipient,
    )


def edited(change: Change, channel: str, exposure: Exposure | None, recipient: str | None) -> Event:
    message, before = change.message, change.previous_message
    event = posted("message", message, channel, exposure, recipient)
    if event.has_our_marker:
        raise NoEvent("written by Signalbox itself")
    if message.edited is None or (before and before.text == message.text):
        raise NoEvent("nobody edited its text: Slack added a link's preview, or the like")
    editor = message.edited.user or event.sender.id
    as_edit = {
        "form": Form.EDIT,
        "sender": event.sender if event.sender.is_bot else Actor(source=SLACK, id=editor, login=editor),
        "occurred_at": event.edited_at,
        "edited_at": None,
        # With no earlier text, nothing shows that the edit added anything.
        "text_before": _text(before.text) if before else event.text,
    }
    return event.model_copy(update=as_edit)


def _context(message: Message, text: str, is_bot: bool) -> blocks.Shown:
    """Kept apart from the text, so that none of it counts as a mention, a command or the sender's own words."""
    drawn, attached = blocks.listed(message.blocks), blocks.listed(message.attachments)
    if not is_bot:
        # A web page's preview comes and goes, and the text has its link.
        attached = [each for each in attached if not blocks.is_page_preview(each)]
        if text and not message.app_id:
            drawn = [each for each in drawn if not blocks.is_rich_text(each)]  # Slack made the text from these
    return blocks.shown_beside(text, drawn, attached)


def _text(written: str) -> str:
    return "" if written in blocks.PLACEHOLDERS else to_markdown(written)

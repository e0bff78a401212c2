"""A Slack message as an `Event`, whether it was delivered or read from history."""

from router.slack.mrkdwn import to_markdown
from router.slack.names import METADATA_TYPE, place_of, time_of
from router.slack.payloads import Card, Change, Message
from rules.events import Actor, Attachment, Event, Exposure, Form
from rules.sources import SLACK

# Any other subtype is Slack's own note, such as "joined the channel".
SPOKEN = frozenset({"", "bot_message", "file_share", "me_message", "thread_broadcast"})
_SLACKBOT = "USLACKBOT"
_CONVERTED_CHARS = 40_000  # of all a message's cards. The rest keeps Slack's markup.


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
    # A person's other cards are previews of links, which come and go.
    cards = [card for card in message.attachments or () if card.is_share or is_bot]
    return Event(
        source=SLACK,
        kind=kind,
        form=Form.MESSAGE,
        key=f"{SLACK}:{channel}:{message.ts}",
        occurred_at=time_of(message.ts),
        sender=Actor(source=SLACK, id=author, login=author, is_bot=is_bot),
        exposure=exposure,
        place=place_of(channel, message.thread_ts or message.ts),
        text=to_markdown(message.text),
        context=_cards_text(cards),
        files=tuple(Attachment(id=file.id, name=file.name or file.id) for file in message.files or ()),
        anchor=message.ts,
        has_our_marker=is_marked or author == recipient,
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
        "text_before": to_markdown(before.text) if before else event.text,
    }
    return event.model_copy(update=as_edit)


def _cards_text(cards: list[Card]) -> str:
    texts, room = [], _CONVERTED_CHARS
    for card in cards:
        text = "\n".join(filter(None, (card.pretext, card.title, card.text)))
        room -= len(text)
        text = (to_markdown(text) if room >= 0 else text) or card.fallback
        texts.append(f"Forwarded from {card.author_name or 'someone'}:\n{text}" if card.is_share and text else text)
    return "\n\n".join(filter(None, texts))

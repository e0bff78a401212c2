"""A thread's messages as passages."""

from contextlib import suppress

from pydantic import ValidationError

from router.passages import Passage
from router.slack import messages
from router.slack.api.client import Identity, Json
from router.slack.files import may_be_image
from router.slack.payloads import Message
from rules.events import Actor
from rules.sources import SLACK


def passages_of(listed: list[Json], channel: str, me: Identity) -> list[Passage]:
    passages = []
    for message in listed:
        with suppress(messages.NoEvent, ValidationError):  # Slack's own notes, such as who joined
            passages.append(_passage(message, channel, me))
    return passages


def _passage(message: Json, channel: str, me: Identity) -> Passage:
    event = messages.posted("message", Message.model_validate(message), channel, None, me.user)
    files = ", ".join(file.name for file in event.files)
    about = {"at": event.occurred_at.isoformat(timespec="seconds"), "files": files}
    if event.edited_at:
        about["edited"] = event.edited_at.isoformat(timespec="seconds")
    text = "\n\n".join(filter(None, (event.text, event.context)))
    match message.get("metadata"):
        case {"event_payload": {"key": str(key)}} if me.wrote(message):
            us = Actor(source=SLACK, id=me.user, login=me.user, is_bot=True)
            return Passage(text, us, about, key, event_key=event.key)
    # Of a file from another organisation, only the id is given.
    wanted = {file["id"] for file in message.get("files") or () if may_be_image(file) or not file.get("name")}
    images = tuple(file for file in event.files if file.id in wanted)
    is_forwarded = bool(event.context)  # and so can be anybody's
    return Passage(
        text, event.sender, about, is_anybodys=is_forwarded, event_key=event.key, files=images, embedded=event.embedded
    )

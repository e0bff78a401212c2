"""Turns what Slack delivers, over HTTP or a socket, into an `Event` or into the reason why it is none."""

import hashlib
import json
from typing import Any

from pydantic import ValidationError

from adapters import clock
from adapters.text import one_line, storable
from router.slack import messages, response_urls
from router.slack.messages import NoEvent
from router.slack.mrkdwn import to_markdown
from router.slack.names import APPROVE_BUTTON, REJECT_BUTTON, place_of, time_of
from router.slack.payloads import Callback, Change, Message, Press, SlashCommand, Where
from rules.events import Actor, Event, Exposure, Form
from rules.sources import SLACK
from rules.text.commands import Verb
from tickets.intake.events import Arrival

_EXPOSURES = {
    "channel": Exposure.TEAM,
    "group": Exposure.CLOSED,
    "mpim": Exposure.CLOSED,
    "im": Exposure.DIRECT,
    "app_home": Exposure.DIRECT,
}
_VERBS = {APPROVE_BUTTON: Verb.APPROVE, REJECT_BUTTON: Verb.REJECT}
_NOTES = {
    "url_verification": "Slack checked the request URL",
    "app_rate_limited": "Slack is holding events back, past 30,000 an hour; catching up fetches the messages",
}
_CREDENTIALS = frozenset({"token", "bot_access_token", "secret", "response_url", "response_urls", "permalink_public"})


def is_from_slack(payload: dict[str, Any]) -> bool:
    """For saved payloads, which do not say where they were sent."""
    has_telltale = bool(payload.keys() & {"api_app_id", "trigger_id"})
    return has_telltale or payload.get("type") in ("event_callback", "block_actions", *_NOTES)


def read_payload(payload: dict[str, Any]) -> Arrival:
    body = as_stored(payload)
    kind = _kind(payload)
    event = reason = error = None
    try:
        event = _event(kind, payload)
    except NoEvent as why:
        reason = str(why)
    except ValidationError as problem:
        first = problem.errors()[0]
        error = storable(one_line(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 200))
        reason = f"set aside: the payload cannot be read ({error})"
    named_as = event.key if event and event.is_aside else _word(payload.get("event_id"))
    sender = event.sender.login if event else _sender(payload)
    return Arrival(SLACK, named_as or hashlib.sha256(body).hexdigest(), kind, body, event, sender, reason, error)


def as_stored(payload: dict[str, Any]) -> bytes:
    return json.dumps(_without_credentials(payload)).encode()


def _without_credentials(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_credentials(each) for name, each in value.items() if name not in _CREDENTIALS}
    return [_without_credentials(each) for each in value] if isinstance(value, list) else value


def _word(value: object) -> str:
    return storable(value)[:100] if isinstance(value, str) else ""


def _kind(payload: dict[str, Any]) -> str:
    match payload:
        case {"event": dict(inner)}:
            return _word(inner.get("type")) or "unknown"
        case {"command": str()}:
            return "slash_command"
    return _word(payload.get("type")) or "unknown"


def _sender(payload: dict[str, Any]) -> str | None:
    match payload:
        case {"event": {"user": str(user)}} | {"event": {"message": {"user": str(user)}}} | {"user": {"id": str(user)}}:
            return _word(user) or None
    return None


def _event(kind: str, payload: dict[str, Any]) -> Event:
    match kind, payload:
        case "message" | "app_mention", _:
            return _message(kind, Callback.model_validate(payload))
        case "slash_command", _:
            return _slash_command(SlashCommand.model_validate(payload))
        case "block_actions", {"actions": [{"action_id": str(action)}, *_]} if action in _VERBS:
            return _press(Press.model_validate(payload))
        case "block_actions", _:
            raise NoEvent("it is not one of Signalbox's buttons")
    raise NoEvent(_NOTES.get(kind, f"Signalbox does not act on {kind} events"))


def _message(kind: str, callback: Callback) -> Event:
    inner, subtype = callback.event, _word(callback.event.get("subtype"))
    if subtype != "message_changed":
        messages.require_spoken(subtype)
    where = Where.model_validate(inner)
    exposure = _EXPOSURES.get(where.channel_type) or _exposure_by_id(where.channel)
    if subtype == "message_changed":
        return messages.edited(Change.model_validate(inner), where.channel, exposure, callback.recipient)
    return messages.posted(kind, Message.model_validate(inner), where.channel, exposure, callback.recipient)


def _exposure_by_id(channel: str) -> Exposure | None:
    """An id tells a DM, but not a private channel from a public one."""
    return Exposure.DIRECT if channel.startswith("D") else None


def _slash_command(command: SlashCommand) -> Event:
    response_urls.remember(command.channel_id, command.user_id, command.response_url)
    return Event(
        source=SLACK,
        kind="slash_command",
        form=Form.MESSAGE,
        key=f"{SLACK}:command:{command.trigger_id}",
        occurred_at=clock.now(),
        sender=Actor(source=SLACK, id=command.user_id, login=command.user_id),
        exposure=_exposure_by_id(command.channel_id),
        place=place_of(command.channel_id),
        text=to_markdown(command.text.strip()) or Verb.STATUS,
        is_aside=True,
    )


def _press(press: Press) -> Event:
    [button], container, channel = press.actions, press.container, press.channel.id
    return Event(
        source=SLACK,
        kind="block_actions",
        form=Form.MESSAGE,
        key=f"{SLACK}:press:{channel}:{container.message_ts}:{press.user.id}:{button.action_ts}",
        occurred_at=time_of(button.action_ts),
        sender=Actor(source=SLACK, id=press.user.id, login=press.user.id),
        exposure=_exposure_by_id(channel),
        place=place_of(channel, container.thread_ts or press.message.thread_ts or container.message_ts),
        text=f"{_VERBS[button.action_id]} {button.value}",
        is_aside=True,
    )

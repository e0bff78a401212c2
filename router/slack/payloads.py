"""The parts of Slack's payloads that Signalbox reads. Everything else in them is ignored."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from adapters.text import storable

# These become parts of thread names and keys, so they can hold no separator.
Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Ts = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,11}\.[0-9]{1,9}$")]
OptionalId = Annotated[Id | None, BeforeValidator(lambda value: value or None)]
OptionalTs = Annotated[Ts | None, BeforeValidator(lambda value: value or None)]
Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value or "")]


class Named(BaseModel):
    id: Id


class File(BaseModel):
    id: Id
    name: Text = ""


class Edit(BaseModel):
    user: OptionalId = None
    ts: Ts


class Metadata(BaseModel):
    event_type: Text = ""


class Message(BaseModel):
    ts: Ts
    thread_ts: OptionalTs = None
    subtype: Text = ""
    user: OptionalId = None
    bot_id: OptionalId = None
    text: Text = ""
    edited: Edit | None = None
    files: list[File] | None = None
    app_id: Text = ""
    # In any shape, so that a strange one never costs the message.
    blocks: Any = None
    attachments: Any = None
    metadata: Metadata | None = None


class Earlier(BaseModel):
    text: Text = ""


class Change(BaseModel):
    message: Message
    previous_message: Earlier | None = None


class Where(BaseModel):
    channel: Id
    channel_type: Text = ""


class Authorization(BaseModel):
    user_id: OptionalId = None
    is_bot: bool = False


class Callback(BaseModel):
    event: dict[str, Any]
    authorizations: list[Authorization] | None = None

    @property
    def recipient(self) -> str | None:
        return next((each.user_id for each in self.authorizations or () if each.is_bot), None)


class Button(BaseModel):
    action_id: str
    action_ts: Ts
    value: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{12}$")]


class Container(BaseModel):
    message_ts: Ts
    thread_ts: OptionalTs = None


class Pressed(BaseModel):
    thread_ts: OptionalTs = None


class Press(BaseModel):
    user: Named
    channel: Named
    container: Container
    message: Pressed = Pressed()
    actions: list[Button] = Field(min_length=1, max_length=1)


class SlashCommand(BaseModel):
    user_id: Id
    channel_id: Id
    trigger_id: Annotated[str, StringConstraints(pattern=r"^[!-~]{1,200}$")]
    text: Text = ""
    response_url: Text = ""

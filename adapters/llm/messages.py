"""A conversation as it is stored. These shapes are a released format: add fields, never change them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Protocol

from pydantic import BaseModel, Field


class Image(BaseModel, frozen=True):
    """As `adapters.images.prepare` makes it."""

    name: str
    sha256: str
    media_type: str
    width: int
    height: int
    data: bytes = Field(b"", exclude=True, repr=False)  # stored apart, and always there in what a model is given
    full_height: int = 0  # of one so tall, such as a whole page, that it can only be read in parts
    original: bytes = Field(b"", exclude=True, repr=False)  # of such a one

    @property
    def tokens(self) -> int:
        """By Anthropic's rule. The other providers count about as many, or fewer."""
        return self.width * self.height // 750 + 100


class Input(BaseModel, frozen=True):
    version: Literal[1] = 1
    role: Literal["user"] = "user"
    text: str
    images: tuple[Image, ...] = ()


class ToolCall(BaseModel, frozen=True):
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, which may be invalid
    fault: str | None = None  # why the call must not be run


class Reply(BaseModel, frozen=True):
    version: Literal[1] = 1
    role: Literal["assistant"] = "assistant"
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    is_withheld: bool = False  # its text is, because that held what looks like a call
    native: dict[str, Any] | None = None  # reasoning and signatures, which some providers need back


class ToolResult(BaseModel, frozen=True):
    version: Literal[1] = 1
    role: Literal["tool"] = "tool"
    call_id: str
    name: str
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()


Message = Annotated[Input | Reply | ToolResult, Field(discriminator="role")]


class AppendOnlyMessages(list[Message]):
    """A prompt that is only ever added to, so a model can keep its translation and go on from there."""

    def __init__(self) -> None:
        self.translations: dict[object, Any] = {}  # by model


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]

    @cached_property
    def size(self) -> int:
        """In bytes, about as it is sent."""
        return len(str(self).encode())


@dataclass(frozen=True)
class Usage:
    model: str
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cached_tokens: int = 0
    usd: float | None = None  # none if the price is unknown


@dataclass(frozen=True)
class Completion:
    reply: Reply
    usage: Usage
    missed_images: frozenset[str] = frozenset()  # the hashes of those that were left out of the request
    is_blind: bool = False  # the model sees no images at all


class ModelFailure(Exception):
    def __init__(
        self, message: str, *, is_transient: bool, retry_after: float | None = None, is_refusal: bool = False
    ) -> None:
        super().__init__(message)
        self.is_transient = is_transient  # the same request may work later
        self.retry_after = retry_after
        self.is_refusal = is_refusal  # of the key, the account or the model's name, which a person can fix
        self.role = "work"
        self.try_trivial: Callable[[], Awaitable[bool]] | None = None  # whether that model answers anything at all
        self.is_outage: bool | None = None  # once that has been tried

    @property
    def may_be_outage(self) -> bool:
        return self.is_transient or self.is_refusal


class Unanswered(ModelFailure):
    """The connection failed or timed out, so the network could be to blame."""


class Overflow(ModelFailure):
    """The request is too long for the model."""


class Model(Protocol):
    name: str

    @property
    def window(self) -> int:
        """In tokens."""
        ...

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        """Never waits to try again, which is the caller's to do. Raises ModelFailure."""
        ...

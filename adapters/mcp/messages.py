"""What a server says, in terms that need no MCP library."""

from dataclasses import dataclass, field
from typing import Any

from adapters.llm.messages import Image

MAX_FILE_BYTES = 20_000_000
"""MCP: the size of a result's files."""


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False
    files: dict[str, bytes] = field(default_factory=dict)  # by their paths in $SCRATCH, which `text` names
    images: tuple[Image, ...] = ()  # of those files


class McpFailure(Exception):
    """The message is fit to show to a person."""


class Unreachable(McpFailure):
    """No tool was called."""


class Unanswered(McpFailure):
    """The tool may or may not have run."""

"""`--attach`, for the commands that send a worker a message."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signalbox.errors import Problem

if TYPE_CHECKING:
    from signalbox.config.model import Config
    from tickets.admin.attachments import Attachments

Attach = Annotated[
    list[Path] | None,
    typer.Option("--attach", metavar="FILE", help="Send a screenshot, a log or another file too. Repeat it for more."),
]


def read_attachments(paths: Sequence[Path] | None, config: "Config") -> "Attachments":
    from adapters.text import printable
    from tickets.admin import attachments

    if not paths:
        return attachments.NONE
    sent = []
    room = attachments.MAX_TOTAL_BYTES + 1  # a pipe states no size, and may never end
    for path in paths:
        try:
            with path.open("rb") as file:
                content = file.read(room)
        except OSError as error:
            raise Problem(
                f"Nothing was sent, because {printable(str(path))} cannot be read: {error.strerror}."
            ) from None
        sent.append((path.name, content))
        room -= len(content)
    _register_secrets(config)
    return attachments.checked(sent)


def _register_secrets(config: "Config") -> None:
    """A file goes into the sandbox as it is masked here, and no daemon has yet said what our own credentials are."""
    from adapters.redaction import register_secret
    from signalbox.config.secrets import read_secrets
    from signalbox.config.secrets_file import load_registry_tokens

    read_secrets()
    load_registry_tokens(config)
    for model in filter(None, (config.models.for_work, *dict(config.models).values())):
        register_secret(model.api_key)

"""`--attach`, for the commands that send a worker a message."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import parse_qsl, unquote, urlsplit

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
    from sqlalchemy import make_url

    from adapters.redaction import register_secret
    from signalbox.config.secrets import read_secrets
    from signalbox.config.secrets_file import load_registry_tokens
    from worker.network.company_proxy import CompanyProxy

    read_secrets()
    load_registry_tokens(config)
    models = (*config.models.for_chat, config.models.embedding, config.skills.images)
    for settings in (*models, *config.mcp.values()):
        if settings:
            settings.read_secrets()
    if config.web.search:
        register_secret(config.web.search.api_key)
    if config.database_url:
        register_secret(make_url(config.database_url).password)
    if config.redis_url:
        redis = urlsplit(config.redis_url)
        register_secret(unquote(redis.password or "") or dict(parse_qsl(redis.query)).get("password"))
    with suppress(ValueError):  # whatever needs the proxy says what is wrong with it
        CompanyProxy.configured()

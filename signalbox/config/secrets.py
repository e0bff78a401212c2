"""The credentials of both services, from the environment."""

from dataclasses import dataclass
from typing import TypeVar

from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings

from adapters.redaction import register_secret
from router.github.settings import GitHubSecrets
from router.slack.settings import SlackSecrets
from signalbox.errors import Problem

S = TypeVar("S", bound=BaseSettings)


@dataclass(frozen=True)
class Secrets:
    github: GitHubSecrets
    slack: SlackSecrets

    def __post_init__(self) -> None:
        _register(self.github)
        _register(self.slack)


def read_secrets() -> Secrets:
    return Secrets(read_service(GitHubSecrets), read_service(SlackSecrets))


def read_service(kind: type[S]) -> S:
    try:
        secrets = kind()
    except ValidationError as error:
        raise Problem(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    _register(secrets)
    return secrets


def _register(secrets: BaseSettings) -> None:
    for _, value in secrets:
        if isinstance(value, SecretStr):
            register_secret(value.get_secret_value())

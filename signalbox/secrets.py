"""The credentials of both services, from the environment."""

from dataclasses import dataclass

from pydantic import SecretStr, ValidationError

from adapters.redaction import register_secret
from router.github.settings import GitHubSecrets
from router.slack.settings import SlackSecrets
from signalbox.problem import Problem


@dataclass(frozen=True)
class Secrets:
    github: GitHubSecrets
    slack: SlackSecrets

    def __post_init__(self) -> None:
        for _, value in (*self.github, *self.slack):
            if isinstance(value, SecretStr):
                register_secret(value.get_secret_value())


def read_secrets() -> Secrets:
    try:
        return Secrets(GitHubSecrets(), SlackSecrets())
    except ValidationError as error:
        raise Problem(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

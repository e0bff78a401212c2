"""The `[github]` table, and the secrets that come from the environment."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from adapters.text import decoded

NO_CREDENTIALS = (
    "there is no GitHub credential; set SIGNALBOX_GITHUB_TOKEN, "
    "or SIGNALBOX_GITHUB_APP_ID with SIGNALBOX_GITHUB_PRIVATE_KEY"
)
_PUBLIC_API = "https://api.github.com"


class GitHubSettings(BaseModel, extra="forbid", frozen=True):
    api_url: str = Field(_PUBLIC_API, pattern=r"^https?://[^@\s]+$")
    """For Enterprise Server, `https://HOST/api/v3`."""
    git_url: str | None = Field(None, pattern=r"^(https?://[^@\s]+|file:///.*)$")
    """A repository is at `{git_url}/{owner}/{name}.git`. Unset, it is the site that `api_url` belongs to."""
    poll_seconds: float | None = Field(None, ge=0, le=86_400)
    """The time between polls. Unset, it is 30, or 300 with a webhook secret. 0 turns off polling and catching up."""

    @field_validator("api_url", "git_url")
    @classmethod
    def _is_a_base(cls, value: str | None) -> str | None:
        if value is None or value.startswith("file:"):
            return value
        try:
            url = urlsplit(value)
            if url.hostname and url.port != 0 and not (url.query or url.fragment):
                return value
        except ValueError:
            pass
        raise ValueError("write a host, then a port and a path if it has them, and nothing else")

    def poll_interval(self, *, has_webhook: bool) -> float:
        """Beside a webhook, polling only makes up for deliveries that failed."""
        return (300 if has_webhook else 30) if self.poll_seconds is None else self.poll_seconds

    @property
    def git_root(self) -> str:
        """Follows `api_url` unless set, so that an Enterprise token never goes to github.com."""
        if self.git_url:
            return self.git_url.rstrip("/")
        api = self.api_url.rstrip("/")
        if api.endswith("/api/v3"):  # Enterprise Server has one host, even if its name starts with "api."
            return api.removesuffix("/api/v3")
        return api.lower().replace("://api.", "://", 1) if "://api." in api.lower() else api

    @property
    def upload_url(self) -> str | None:
        """None on Enterprise Server, which takes none. No host is guessed, so a proxy gets them itself."""
        api = self.api_url.rstrip("/")
        if api.endswith("/api/v3"):
            return None
        cloud = re.fullmatch(r"https://api\.(github\.com|[a-z0-9-]+\.ghe\.com)(?::443)?", api.lower())
        return (f"https://uploads.{cloud[1]}" if cloud else api) + "/user-attachments/assets"


class GitHubSecrets(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SIGNALBOX_GITHUB_", env_ignore_empty=True, hide_input_in_errors=True)

    webhook_secret: SecretStr | None = None
    """The webhook's secret. Without it, GitHub's webhooks are refused."""
    token: SecretStr | None = None
    """A personal token, in place of an App."""
    app_id: str | None = None
    """The App's id."""
    private_key: SecretStr | None = None
    """The App's PEM key, or a path to it. In `secrets.env`, a path is relative to that file."""

    @field_validator("token", "app_id", mode="before")
    @classmethod
    def _strip(cls, value: object) -> object:
        return (value.strip() or None) if isinstance(value, str) else value

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not re.fullmatch(r"[!-~]+", token.get_secret_value()):
            raise ValueError("SIGNALBOX_GITHUB_TOKEN holds a space or a character that no token has; copy it again")
        return token

    @field_validator("private_key", mode="before")
    @classmethod
    def _key_or_its_path(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if "PRIVATE KEY" in value:
            return value.replace("\\r", "").replace("\\n", "\n")  # as it comes out of a one-line environment file
        try:
            return decoded(Path(value.strip()).expanduser().read_bytes(), "strict").replace("\r\n", "\n")
        except (OSError, ValueError, RuntimeError):  # the last is for ~ with an unknown name
            raise ValueError(
                "SIGNALBOX_GITHUB_PRIVATE_KEY must be the App's PEM key, or a readable path to it"
            ) from None

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if (self.app_id is None) != (self.private_key is None):
            raise ValueError("set both SIGNALBOX_GITHUB_APP_ID and SIGNALBOX_GITHUB_PRIVATE_KEY, or neither")
        if self.app_id and self.token:
            raise ValueError("SIGNALBOX_GITHUB_TOKEN and SIGNALBOX_GITHUB_APP_ID are both set; unset one")
        return self


def site_of(settings: GitHubSettings) -> str:
    """Where people sign in, even if git goes elsewhere."""
    return settings.model_copy(update={"git_url": None}).git_root

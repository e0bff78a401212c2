"""The `[slack]` table, and the secrets that come from the environment."""

import re
from typing import Self

from pydantic import BaseModel, Field, PositiveFloat, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

NO_TOKEN = "there is no Slack credential; set SIGNALBOX_SLACK_BOT_TOKEN"
_PREFIXES = {"bot_token": "xoxb-", "app_token": "xapp-"}


class SlackSettings(BaseModel, extra="forbid", frozen=True):
    api_url: str = Field("https://slack.com/api/", pattern=r"^https?://[^@\s?#]+$")
    """The address of Slack's Web API."""
    catch_up_seconds: float = Field(300, ge=0, allow_inf_nan=False)
    """The time between searches for missed messages, besides those after a start or a reconnection. 0 never
    searches."""
    ping_seconds: PositiveFloat = 20
    """A quiet socket is pinged after this, and replaced if it does not answer. Too short, and a slow link reconnects
    all day."""
    posts_per_second: PositiveFloat = 1
    """The pace of one router in one channel, after a burst of three."""


class SlackSecrets(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SIGNALBOX_SLACK_", env_ignore_empty=True, hide_input_in_errors=True)

    signing_secret: SecretStr | None = None
    """The app's signing secret. Without it, Slack's webhooks are refused."""
    bot_token: SecretStr | None = None
    """The app's `xoxb-` token."""
    app_token: SecretStr | None = None
    """The app's `xapp-` token, for Socket Mode."""

    @field_validator("*", mode="before")
    @classmethod
    def _strip(cls, value: object) -> object:
        return (value.strip() or None) if isinstance(value, str) else value

    @field_validator("bot_token", "app_token")
    @classmethod
    def _is_that_token(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        field, value = info.field_name or "", token.get_secret_value() if token else "-"
        variable = f"SIGNALBOX_SLACK_{field.upper()}"
        if not re.fullmatch(r"[!-~]+", value):
            raise ValueError(f"{variable} holds a space or a character that no token has; copy it again")
        if value.startswith(("xoxb-", "xoxp-", "xapp-")) and not value.startswith(_PREFIXES[field]):
            raise ValueError(f"{variable} holds another kind of token; it needs the one that starts {_PREFIXES[field]}")
        return token

    @model_validator(mode="after")
    def _can_answer(self) -> Self:
        if self.app_token and not self.bot_token:
            raise ValueError("SIGNALBOX_SLACK_APP_TOKEN only receives; set SIGNALBOX_SLACK_BOT_TOKEN too")
        return self

"""Slack's Web API. It never repeats a call, and sorts every failure by what is safe next."""

from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from router.failures import Refused, TryLater
from router.slack.settings import SlackSecrets, SlackSettings


class Slack:
    def __init__(self, settings: SlackSettings, token: str, seconds: float) -> None:
        self._web = AsyncWebClient(token, settings.api_url, timeout=round(seconds), retry_handlers=[])
        self._own_id: str | None = None

    async def own_id(self) -> str:
        self._own_id = self._own_id or str((await self.read("auth.test"))["user_id"])
        return self._own_id

    async def read(self, method: str, /, **arguments: str | int | bool) -> dict[str, Any]:
        try:
            answer = (await self._web.api_call(method, params=arguments)).data
        except SlackApiError as error:
            raise Refused(f"Slack refused {method}: {error.response.get('error')}") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TryLater(f"Slack cannot be reached ({type(error).__name__})") from error
        assert isinstance(answer, dict)
        return answer

    async def close(self) -> None:
        if self._web.session:
            await self._web.session.close()


def connect(settings: SlackSettings, secrets: SlackSecrets, seconds: float) -> Slack | None:
    return Slack(settings, secrets.bot_token.get_secret_value(), seconds) if secrets.bot_token else None

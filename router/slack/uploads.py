"""Sharing a file in a thread."""

import asyncio
from datetime import datetime

from adapters.redaction import is_masked
from router.failures import Failure, Refused, TryLater, Uncertain
from router.messages.posts import Upload
from router.slack.api.client import Slack
from router.slack.api.transport import proxy_for
from router.slack.sent import already_sent

_PAUSES_SECONDS = (0, 0.3, 0.7, 1.5, 2.5)


async def share(
    slack: Slack, upload: Upload, channel: str, thread_ts: str | None, deadline: datetime, since: datetime | None
) -> None:
    """Returns once the file shows, so that what is posted next comes below it."""
    file_id = await _transfer(slack, upload)
    await slack.throttle.take_turn(channel)
    files = [
        {"id": file_id, "title": f"{upload.name} (secrets are masked)" if is_masked(upload.content) else upload.name}
    ]
    await slack.write("files.completeUploadExternal", deadline, files=files, channel_id=channel, thread_ts=thread_ts)
    # Slack shares it some time after saying yes. Until then, another attempt would take it for missing.
    for pause in _PAUSES_SECONDS:
        await asyncio.sleep(pause)
        try:
            if upload.name in (await already_sent(slack, channel, thread_ts, since)).files:
                return
        except Failure as error:
            raise Uncertain(f"cannot tell whether {upload.name} shows yet: {error}") from error
    raise Uncertain(f"Slack has taken {upload.name}, but does not show it yet")


async def _transfer(slack: Slack, upload: Upload) -> str:
    """Nobody sees a file until its upload is completed, so these steps are safe to repeat."""
    content = upload.content.encode(errors="replace") if isinstance(upload.content, str) else upload.content
    slot = await slack.read("files.getUploadURLExternal", filename=upload.name, length=len(content))
    if (url := slack.transport.own_address(slot["upload_url"], "files")) is None:
        raise Refused("Slack asked for the upload on a host that is not its own")
    async with (
        slack.transport.exchange() as http,
        http.post(url, data=content, allow_redirects=False, proxy=proxy_for(url)) as response,
    ):
        if response.status != 200:
            raise TryLater(f"Slack's file host answered {response.status}")
    return str(slot["file_id"])

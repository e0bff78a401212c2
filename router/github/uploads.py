"""Uploading an image or a video for a comment to show.

An upload cannot be looked up or deleted, and nobody has its address until a comment gives it. So an attempt that is
repeated uploads again, and only the comment has to be found.
"""

import re
from datetime import timedelta

import structlog

from adapters import clock
from router.failures import Refused, TryLater
from router.github.api.client import GitHub
from router.messages import attachments
from router.send_attempt import Attempt
from tickets.delivery import media
from tickets.models.writes import ThreadWrite
from tickets.runs import artifacts

log = structlog.get_logger()

# The reply waits behind the file, and a firewall may let only the API's host through.
UPLOAD_RETRY_SECONDS = 300
"""Attachments: how long an upload to GitHub is retried, before the comment goes without it."""
_PLAIN_URL = re.compile(r"https?://[\w.:/-]+")


async def as_comment(github: GitHub, repo: str, attempt: Attempt[ThreadWrite]) -> str | None:
    """The comment that shows the attempt's file, once that is uploaded. None if it has to go without."""
    file = attempt.artifact
    if not (file and github.upload_url and (media_type := media.type_of(file.name, file.content))):
        return None
    if attempt.gate and artifacts.as_text(file.content) is None:
        return None  # of a binary file, the approver was asked about the name and size alone
    repository_id = (await github.get(repo))["id"]
    await attempt.last_check()  # out here, so that a write that is held is not taken for a failed upload
    try:
        url = await github.upload(repo, repository_id, attachments.file_name(file), media_type, file.content)
        if not _PLAIN_URL.fullmatch(url):
            raise Refused("GitHub gave no address for the upload")
    except (Refused, TryLater) as error:
        waited = clock.now() - (attempt.queued_at or clock.now())
        if isinstance(error, TryLater) and waited < timedelta(seconds=UPLOAD_RETRY_SECONDS):
            raise
        log.warning("upload.failed", ticket=f"T-{file.ticket_id}", error=str(error))
        return None
    return attachments.as_uploaded(file, media_type, url)

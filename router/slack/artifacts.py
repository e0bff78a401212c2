"""Sharing an artifact in a thread, and finding it again."""

from router.delivery.sender import Parcel
from router.messages.attachments import file_name
from router.messages.posts import Upload
from router.slack.client import Slack
from router.slack.names import parse_place
from router.slack.sent import already_sent
from router.slack.uploads import share
from tickets.models.writes import Receipt, Share


class ArtifactCourier:
    def __init__(self, slack: Slack) -> None:
        self._slack = slack

    async def send(self, parcel: Parcel) -> Receipt:
        upload, channel, thread_ts = _unpack(parcel)
        await share(self._slack, upload, channel, thread_ts, parcel.deadline, parcel.queued_at)
        return Receipt(ref=upload.name)

    async def find(self, parcel: Parcel) -> Receipt | None:
        upload, channel, thread_ts = _unpack(parcel)
        sent = await already_sent(self._slack, channel, thread_ts, parcel.queued_at)
        return Receipt(ref=upload.name) if upload.name in sent.files else None


def _unpack(parcel: Parcel) -> tuple[Upload, str, str | None]:
    assert isinstance(parcel.write, Share) and parcel.artifact
    return Upload(file_name(parcel.artifact), parcel.artifact.content), *parse_place(parcel.write.place.thread)

"""Sharing an artifact in a thread, and finding it again."""

from router.artifact_wording import file_name
from router.delivery.courier import Parcel
from router.slack.client import Slack
from router.slack.names import parse_place
from router.slack.sent import already_sent
from router.slack.uploads import share
from router.wording import Upload
from tickets.writes import Receipt, Share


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

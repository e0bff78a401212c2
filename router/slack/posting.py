"""Posting to Slack, and finding a post again."""

from dataclasses import replace
from typing import Any

from yarl import URL

from router.failures import Refused, TryLater, Uncertain, Unknowable
from router.http.intake import off_the_loop
from router.messages.attachments import file_name
from router.messages.markdown import plain
from router.messages.posts import Upload
from router.send_attempt import Attempt
from router.slack import response_urls
from router.slack.api.client import Json, Slack
from router.slack.api.errors import SlackRefused
from router.slack.api.transport import proxy_for
from router.slack.layout import Layout, Part, lay_out
from router.slack.names import METADATA_TYPE, parse_place, place_of, time_of
from router.slack.sent import Sent, already_sent
from router.slack.uploads import share
from tickets.models.writes import OpenThread, Reaction, Receipt, Share, ThreadWrite, Whisper

_QUIET = {"unfurl_links": False, "unfurl_media": False}
_BAD_MARKDOWN = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long")


class SlackPoster:
    def __init__(self, slack: Slack, name: str, site: str) -> None:
        self._slack = slack
        self._name = name
        self._site = site

    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        write = attempt.write
        channel, thread_ts = _address(attempt)
        if isinstance(write, Reaction):
            await self._react(attempt, channel, write.anchor)
            return Receipt()
        layout = await self._layout(attempt)
        last = layout.parts[-1]
        if isinstance(write, Whisper):
            await self._whisper(attempt, write, last, thread_ts)
            return Receipt()
        if attempt.edits:
            await self._write("chat.update", attempt, last, ts=attempt.edits, parse="none")
            return _receipt(attempt, attempt.edits)
        return _receipt(attempt, await self._post(attempt, layout))

    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        if isinstance(attempt.write, Reaction) or attempt.edits:
            return None  # doing these twice changes nothing
        if isinstance(attempt.write, Whisper):
            raise Unknowable("Slack keeps no record of a message that only one person sees")
        sent = await already_sent(self._slack, *_address(attempt), attempt.queued_at)
        ts = sent.messages.get((await self._layout(attempt)).parts[-1].key)
        return _receipt(attempt, ts) if ts else None

    async def _layout(self, attempt: Attempt[ThreadWrite]) -> Layout:
        return await off_the_loop(len(attempt.text), lay_out, attempt, self._name, self._site)

    async def _post(self, attempt: Attempt[ThreadWrite], layout: Layout) -> str:
        channel, thread_ts = _address(attempt)
        # A rate limit between two pieces leaves the first one posted.
        has_pieces = len(layout.uploads) + len(layout.parts) > 1
        sent = await already_sent(self._slack, channel, thread_ts, attempt.queued_at) if has_pieces else Sent()
        for upload in layout.uploads:
            if upload.name not in sent.files:
                await share(self._slack, upload, channel, thread_ts, attempt.deadline, attempt.queued_at)
        for part in layout.parts:
            if part.key not in sent.messages:
                await self._slack.throttle.take_turn(channel)
                metadata = {"event_type": METADATA_TYPE, "event_payload": {"key": part.key}}
                answer = await self._write(
                    "chat.postMessage", attempt, part, thread_ts=thread_ts, metadata=metadata, mrkdwn=False, **_QUIET
                )
                sent.messages[part.key] = answer["ts"]
        return sent.messages[layout.parts[-1].key]

    async def _write(self, method: str, attempt: Attempt[ThreadWrite], part: Part, **arguments: Any) -> Json:
        arguments["channel"], _ = _address(attempt)
        try:
            return await self._slack.write(method, attempt.deadline, **arguments, **part.content())
        except SlackRefused as refusal:
            if refusal.code not in _BAD_MARKDOWN:
                raise
            return await self._slack.write(method, attempt.deadline, **arguments, **part.content(as_typed=True))

    async def _react(self, attempt: Attempt[ThreadWrite], channel: str, ts: str) -> None:
        try:
            await self._slack.write("reactions.add", attempt.deadline, channel=channel, timestamp=ts, name="eyes")
        except SlackRefused as refusal:
            if refusal.code != "already_reacted":
                raise

    async def _whisper(
        self, attempt: Attempt[ThreadWrite], whisper: Whisper, part: Part, thread_ts: str | None
    ) -> None:
        try:
            await self._write("chat.postEphemeral", attempt, part, user=whisper.account, thread_ts=thread_ts)
        except SlackRefused:
            # A slash command can come from anywhere, and brings an address for its answer.
            address = response_urls.recall(_address(attempt)[0], whisper.account)
            if url := self._slack.transport.own_address(address, "hooks"):
                await self._respond(attempt, url, part)
            elif address or thread_ts:
                raise
            else:  # another process took the command, so the answer goes by DM
                direct = replace(attempt, write=whisper.model_copy(update={"place": place_of(whisper.account)}))
                await self._write("chat.postMessage", direct, part, mrkdwn=False, **_QUIET)

    async def _respond(self, attempt: Attempt[ThreadWrite], url: URL, part: Part) -> None:
        # That host answers a Markdown block with a 500.
        words = replace(part, markdown=plain(part.markdown))
        body = {"response_type": "ephemeral", **words.content(as_typed=True), **_QUIET}
        async with (
            self._slack.transport.exchange(attempt.deadline) as http,
            http.post(url, json=body, allow_redirects=False, proxy=proxy_for(url)) as response,
        ):
            problem = f"Slack did not take the command's answer ({response.status})"
            if response.status == 429:
                raise TryLater(problem)
            if response.status != 200:
                raise Uncertain(problem) if response.status >= 500 else Refused(problem)


def _address(attempt: Attempt[ThreadWrite]) -> tuple[str, str | None]:
    return parse_place(attempt.write.place.thread)


def _receipt(attempt: Attempt[ThreadWrite], ts: str) -> Receipt:
    is_thread = isinstance(attempt.write, OpenThread)
    return Receipt(ref=place_of(_address(attempt)[0], ts).thread if is_thread else ts, at=time_of(ts))


class FilePoster:
    def __init__(self, slack: Slack) -> None:
        self._slack = slack

    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        upload, channel, thread_ts = _unpack(attempt)
        await share(self._slack, upload, channel, thread_ts, attempt.deadline, attempt.queued_at)
        return Receipt(ref=upload.name)

    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        upload, channel, thread_ts = _unpack(attempt)
        sent = await already_sent(self._slack, channel, thread_ts, attempt.queued_at)
        return Receipt(ref=upload.name) if upload.name in sent.files else None


def _unpack(attempt: Attempt[ThreadWrite]) -> tuple[Upload, str, str | None]:
    assert isinstance(attempt.write, Share) and attempt.artifact
    return Upload(file_name(attempt.artifact), attempt.artifact.content), *parse_place(attempt.write.place.thread)

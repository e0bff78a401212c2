"""Slack as a source."""

from collections.abc import Coroutine, Sequence
from functools import partial

from starlette.routing import Route

from adapters.images import is_image
from router.http.intake import Intake
from router.passages import Excerpt, Passage, Sift
from router.send_attempt import Attempt
from router.slack import catch_up, reads, thread_so_far
from router.slack.dependencies import SlackDeps
from router.slack.files import embedded_image_content, file_text, image_content
from router.slack.names import parse_place
from router.slack.posting import FilePoster, SlackPoster
from router.slack.settings import SlackSecrets, SlackSettings
from router.slack.socket_mode import SocketMode
from router.slack.webhook import SlackWebhook
from router.source import ImageLink, OpenedThread, Poller, Source
from rules.events import Event
from rules.facts import BackgroundOf, ExposureOf, Fact, FileText, InSlackGroup, OwnLogin, SlackMembership, yes_or_no
from tickets.intake.events import Arrival
from tickets.models.writes import Receipt, ThreadWrite
from tickets.queue.downtime import DowntimeMonitor


class SlackSource(Source):
    def __init__(self, router: SlackDeps, settings: SlackSettings, secrets: SlackSecrets) -> None:
        self._router = router
        self._settings = settings
        self._secrets = secrets
        self._socket: SocketMode | None = None
        self.is_pushed = bool(secrets.signing_secret or secrets.app_token)
        self.is_polled = bool(router.slack_connection and settings.catch_up_seconds)
        self.clock_url = f"{settings.api_url.rstrip('/')}/api.test" if router.slack_connection else None

    def routes(self, intake: Intake) -> list[Route]:
        secret = self._secrets.signing_secret
        webhook = SlackWebhook(intake, secret.get_secret_value() if secret else None)
        return [Route("/webhooks/slack", webhook.receive, methods=["POST"])]

    def listen(self, intake: Intake, monitor: DowntimeMonitor) -> Coroutine[None, None, None] | None:
        if not (token := self._secrets.app_token):
            return None
        router = self._router
        self._socket = SocketMode(self._settings, token.get_secret_value(), router.timing, router.ledger, intake)
        monitor.on_waking.append(self._socket.start_over)
        monitor.on_reconnecting.append(self._socket.hurry)
        return self._socket.run()

    def pollers(self) -> list[Poller]:
        seconds = self._settings.catch_up_seconds
        return [catch_up.SlackPoller(self._router, seconds, self._note_missed)] if self.is_polled else []

    def _note_missed(self, arrivals: Sequence[Arrival]) -> None:
        if self._socket:
            self._socket.note_missed(arrivals)

    async def look_up(self, fact: Fact) -> str:
        router = self._router
        match fact:
            case OwnLogin() if router.slack_connection:
                return await router.slack.own_id()
            case InSlackGroup():
                return yes_or_no(await reads.has_member(router.slack, fact.group, fact.account))
            case SlackMembership():
                return await reads.membership(router.slack, fact.account) if router.slack_connection else "none"
            case FileText():
                return await file_text(router.slack, fact.file_id)
            case ExposureOf():
                return await reads.exposure(router.slack, fact.audience.partition(":")[2])
        return await super().look_up(fact)

    async def open_thread(self, thread: str) -> OpenedThread | None:
        if self._router.slack_connection is None:
            return None
        return OpenedThread(lambda since, _: catch_up.written_in(self._router, thread, since))

    def has_thread_before(self, event: Event) -> bool:
        is_reply = event.anchor is not None and not event.thread.endswith(f":{event.anchor}")
        return is_reply and self._router.slack_connection is not None

    async def thread_before(self, asked: BackgroundOf, sift: Sift) -> list[Excerpt]:
        return [await thread_so_far.before(self._router.slack, asked, sift)] if asked.with_thread else []

    def images_in(self, event: Event, passage: Passage) -> list[ImageLink]:
        if not (self._router.slack_connection and (passage.files or passage.embedded)):
            return []
        slack, (channel, _) = self._router.slack, parse_place(event.thread)
        author = passage.author.id if passage.author else ""
        embedded = partial(embedded_image_content, channel=channel, author=author, asker=event.sender.id)
        downloads = {file: partial(embedded, slack, file.id) for file in passage.embedded}
        downloads |= {file: partial(image_content, slack, file.id) for file in passage.files}
        files = dict.fromkeys((*passage.files, *passage.embedded))
        return [ImageLink(file.id, file.name, downloads[file], is_image(file.name)) for file in files]

    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        return await self._poster(attempt).send(attempt)

    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        return await self._poster(attempt).find(attempt)

    def _poster(self, attempt: Attempt[ThreadWrite]) -> SlackPoster | FilePoster:
        router = self._router
        return (
            FilePoster(router.slack) if attempt.artifact else SlackPoster(router.slack, router.policy.name, router.site)
        )

    async def close(self) -> None:
        if self._router.slack_connection:
            await self._router.slack_connection.close()


connect = SlackSource

"""GitHub as a source."""

from functools import partial

from starlette.routing import Route

from router.failures import Refused
from router.github import fresh_read, reads, renames, thread_so_far
from router.github.attachments import Attachments
from router.github.comments import CommentPoster
from router.github.dependencies import GitHubDeps
from router.github.manifest import WEBHOOK_PATH
from router.github.polling.poller import GitHubPoller
from router.github.settings import GitHubSecrets, GitHubSettings
from router.github.webhook import GitHubWebhook
from router.http.intake import Intake
from router.passages import Excerpt, Passage, Sift
from router.send_attempt import Attempt
from router.source import ImageLink, OpenedThread, Poller, Source
from rules.events import Event, Exposure
from rules.facts import BackgroundOf, ExposureOf, Fact, InTeam, NameOf, OnDefaultBranch, OwnLogin, Permission, yes_or_no
from tickets.models.writes import Receipt, ThreadWrite


class GitHubSource(Source):
    makes_last_check = True

    def __init__(self, router: GitHubDeps, settings: GitHubSettings, secrets: GitHubSecrets) -> None:
        self._router = router
        self._secret = secrets.webhook_secret.get_secret_value() if secrets.webhook_secret else None
        self.is_pushed = secrets.webhook_secret is not None
        self._poll_seconds = settings.poll_interval(has_webhook=self.is_pushed)
        self.is_polled = bool(router.connection and self._poll_seconds)
        self.clock_url = f"{settings.api_url.rstrip('/')}/rate_limit" if router.connection else None

    def routes(self, intake: Intake) -> list[Route]:
        return [Route(WEBHOOK_PATH, GitHubWebhook(intake, self._secret).receive, methods=["POST"])]

    def pollers(self) -> list[Poller]:
        return [GitHubPoller(self._router, self._poll_seconds)] if self.is_polled else []

    async def look_up(self, fact: Fact) -> str:
        router = self._router
        match fact:
            case OwnLogin() if router.connection:
                return await router.github.login()
            case NameOf():
                return yes_or_no(await renames.follow(router, fact.repo, fact.github_id))
            case Permission():
                return await self._permission(fact)
            case InTeam():
                return yes_or_no(await reads.has_member(router.github, fact.team, fact.login))
            case OnDefaultBranch():
                return yes_or_no(await reads.is_on_default_branch(router.github, fact.repo, fact.commit))
            case ExposureOf():
                repository = await reads.repository(router.github, fact.audience.partition(":")[2])
                return Exposure.PUBLIC if repository.is_public else Exposure.TEAM
        return await super().look_up(fact)

    async def _permission(self, fact: Permission) -> str:
        try:
            return await reads.permission(self._router.github, fact.repo, fact.login)
        except Refused:
            if not fact.is_unverified:
                raise
            return "none"  # a misspelt name must not hold its thread up for hours

    async def open_thread(self, thread: str) -> OpenedThread | None:
        topic = await fresh_read.issue_or_pull(self._router, thread) if self._router.connection else None
        return OpenedThread(partial(fresh_read.written_in, self._router, topic), topic.closed_at) if topic else None

    def has_thread_before(self, event: Event) -> bool:
        return self._router.connection is not None and thread_so_far.can_precede(event)

    async def thread_before(self, asked: BackgroundOf, sift: Sift) -> list[Excerpt]:
        return await thread_so_far.before(self._router.github, asked, sift)

    def images_in(self, event: Event, passage: Passage) -> list[ImageLink]:
        return Attachments(self._router.github, event, passage).links() if self._router.connection else []

    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        return await CommentPoster(self._router.github).send(attempt)

    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        return await CommentPoster(self._router.github).find(attempt)

    async def close(self) -> None:
        if self._router.connection:
            await self._router.connection.close()


connect = GitHubSource

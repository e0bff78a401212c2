"""What one run may reach in one turn, what it has used, and what it has been refused."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

import structlog

from adapters.disk import MB
from adapters.hostnames import Target
from worker.network.allowlist import Allowlist, Denied
from worker.settings import WebSettings

log = structlog.get_logger()

Way = Literal["upload", "download"]
MarkOutsider = Callable[[], Awaitable[None]]  # records that the ticket has read an outsider's text
# A command can be refused thousands of times a second.
_MAX_NEWS, _MAX_LOGGED = 10, 200


class Egress:
    def __init__(
        self, owner: str, settings: WebSettings, allowlist: Allowlist, mark_outsider: MarkOutsider | None = None
    ) -> None:
        self.settings = settings
        self.allowlist = allowlist
        self.owner = owner
        self._mark_outsider = None if settings.trust_downloads else mark_outsider
        self._spent: Counter[Way] = Counter()
        self._news: dict[str, bool] = {}  # whether each is a refusal
        self._logged = 0
        self.had_outage = False  # a registry could not be reached, or answered with a transient error
        self.is_for_setup = False
        self._lends_credentials = False

    def beside(self, owner: str) -> "Egress":
        return Egress(owner, self.settings, self.allowlist, self._mark_outsider)

    def for_setup(self, *, is_outsiders: bool = False) -> "Egress":
        """With the host's registries too. No model reads what set-up downloads.

        `is_outsiders`: it runs files that an outsider may have written, so the host's credentials are not added for it.
        """
        egress = Egress(f"{self.owner}.setup", self.settings, self.allowlist.with_registries(self.allowlist.registries))
        egress.is_for_setup, egress._lends_credentials = True, not is_outsiders
        return egress

    def for_checks(self) -> "Egress":
        """No registries, since the variables that make clients trust the gateway break tests."""
        return Egress(f"{self.owner}.checks", self.settings, self.allowlist.with_registries(()), self._mark_outsider)

    @property
    def has_private_registries(self) -> bool:
        defaults = self.allowlist.defaults
        return bool(self.allowlist.registries) or (defaults is not None and not defaults.are_public)

    async def open_registries(self, files: Path) -> None:
        """Adds the host's registries, for a set-up of the checkout in `files`."""
        from worker.network.registries import checkout, host
        from worker.network.registries.defaults import Defaults

        if clients := await asyncio.to_thread(host.clients):
            allowlist, named = self.allowlist, await asyncio.to_thread(checkout.scan, files)
            allowlist.defaults = Defaults(
                clients, allowlist.registries, allowlist.presets, named, lends_credentials=self._lends_credentials
            )
        for problem in filter(None, (each.problem for each in clients.values())):
            self.tell(problem)

    async def before_download(self, target: Target) -> None:
        """A preset's packages are what the repository builds with anyway, so they are not an outsider's text."""
        if self._mark_outsider and not self.allowlist.is_preset(target):
            await self._mark_outsider()
            self._mark_outsider = None

    def spend(self, way: Way, size: int) -> None:
        self._spent[way] += size
        most = self.settings.upload_mb if way == "upload" else self.settings.download_mb
        if self._spent[way] > most * MB:
            raise Denied(f"this turn has reached its {way} limit of {most} MB")

    def refuse(self, why: str) -> None:
        if why not in self._news and self._logged < _MAX_LOGGED:
            self._logged += 1
            log.warning("egress.refused", turn=self.owner, why=why)
        self.tell(why, is_refusal=True)

    def tell(self, what: str, *, is_refusal: bool = False) -> None:
        self._news[what] = is_refusal
        if len(self._news) > _MAX_NEWS:
            del self._news[next(iter(self._news))]

    def take_news(self) -> dict[str, bool]:
        news, self._news = self._news, {}
        return news

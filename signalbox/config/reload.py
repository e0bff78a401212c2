"""Taking a changed policy and `[repos]` into force while the daemon runs. A file that is refused changes nothing."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

import structlog
from pydantic import BaseModel
from sqlalchemy.orm import Session

from adapters.redaction import redact
from rules.policy import Policy
from signalbox.config import repo_tables
from signalbox.config.model import Config, parse_config
from signalbox.config.secrets_file import load_registry_tokens
from signalbox.errors import Problem
from tickets.budgets import daily
from tickets.core import alarms
from tickets.db.ledger import Ledger, LedgerUnavailable, Work, announce
from tickets.db.live_config import LiveConfig
from tickets.intake import events, policies
from tickets.intake.policies import Adoption
from tickets.queue import model_outages, periodic

log = structlog.get_logger()

RELOADED_KEYS = (*Policy.model_fields, "budgets", "repos")
LOOK_SECONDS = 0.5
# Half of a file can be valid, and allow more than the whole does, so it must have stopped changing.
QUIET_SECONDS = 1.0
CUT_OFF_QUIET_SECONDS = 5.0

_REFUSED, _NOT_FOLLOWED = "policy:refused", "policy:not-followed"


class Reloader:
    def __init__(self, file: Path, running: Config, live_config: LiveConfig, ledger: Ledger) -> None:
        self.asked = asyncio.Event()  # set it to have the file read at once
        self._file = file
        self._running = running
        self._own_repos = running.repos  # its file's, even while it follows another router
        self._live_config = live_config
        self._ledger = ledger
        self._followed: Adoption | None = None  # the newest that it has looked at

    async def watch(self) -> None:
        """Compares content, which also notices a file that was renamed into place, or a link that was moved."""
        seen, since = await asyncio.to_thread(self._read), time.monotonic()
        # The file may have changed since the start read it, but a daemon that started without one needs none.
        earlier, is_handled = seen, isinstance(seen, str)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.asked.wait(), LOOK_SECONDS)
            is_asked = self.asked.is_set()
            self.asked.clear()
            if (content := await asyncio.to_thread(self._read)) != seen:
                seen, since, is_handled = content, time.monotonic(), False
            if is_asked or (not is_handled and time.monotonic() - since >= _quiet_seconds(seen, earlier)):
                try:
                    await self.reload(seen, is_asked=is_asked)
                    earlier, is_handled = seen, True
                except LedgerUnavailable as error:
                    log.warning("policy.not_reloaded", error=str(error), fix="it is tried again")
                    is_handled, since = False, time.monotonic()
            # Not before its own file is judged, or that would then pass for a change, and undo the other router's.
            if is_handled and self._running.database_url:
                with suppress(LedgerUnavailable):
                    await self.follow()

    async def follow(self) -> None:
        """Takes up what another router has adopted, or a right taken away there would still hold here."""
        if newest := await self._ledger.read(policies.last_adoption, unless=self._followed):
            # One that was made to observe for want of a model tells of that router, and not of what people want.
            if not newest.lacks_model:
                await self._apply(newest)
            self._followed = newest

    async def reload(self, content: bytes | str, *, is_asked: bool = False) -> None:
        """Takes the file's bytes, or why it cannot be read."""
        try:
            config = await asyncio.to_thread(self._config_from, content)
        except Problem as problem:
            log.error("policy.refused", error=redact(str(problem)), in_force=self._live_config.policy.hash)
            await self._ledger.write(_raise_refused, str(problem))
            return
        policy, before = config.usable, self._live_config.written
        changed = _changed_keys(self._running, config)
        self._own_repos = config.repos
        load_registry_tokens(config)
        if not changed and policy.hash == before.hash:
            if await self._ledger.read(alarms.active, _REFUSED):
                await self._ledger.write(alarms.clear, _REFUSED)
            if is_asked:
                log.info("policy.unchanged", policy=policy.hash)
            return
        # Under either policy, every live rule must have its date, or it would start on its backlog.
        await self._ledger.write(events.note_live_rules, before, policy)
        self._live_config.replace(policy, config.budgets, config.repos)
        await self._ledger.write(adopt_policy, config)
        self._running = config
        live = [rule.name for rule in policy.all_rules if policy.is_live(rule.name)]
        log.info("policy.reloaded", policy=policy.hash, keys=", ".join(changed), mode=policy.mode, live_rules=len(live))
        if config.models.problem:
            log.warning("setup.model", fix=f"only observing, because {config.models.problem}")

    async def _apply(self, adoption: Adoption) -> None:
        try:
            config = self._config_with(adoption)
        except Problem as problem:
            log.error("policy.not_followed", error=str(problem), in_force=self._live_config.policy.hash)
            await self._ledger.write(_raise_not_followed, str(problem))
            return
        changed = _changed_keys(self._running, config)
        if config.usable.hash != self._live_config.written.hash or "budgets" in changed or "repos" in changed:
            self._live_config.replace(config.usable, config.budgets, config.repos)
            self._running = config
            log.warning("policy.followed", policy=config.usable.hash, fix=f"give {self._file} the same change")
            await self._ledger.write(periodic.look_for_children)  # it may just have listed them by the old one

    def _read(self) -> bytes | str:
        try:
            return self._file.read_bytes()
        except OSError as error:
            return f"{self._file}: {error.strerror}"

    def _config_with(self, adoption: Adoption) -> Config:
        if adoption.policy is None:
            raise Problem("it lacks the release or a time zone that the newest policy needs")
        theirs = {key: getattr(adoption.policy, key) for key in Policy.model_fields}
        if adoption.repos is not None and adoption.repos != repo_tables.stored(self._running.repos):
            theirs["repos"] = repo_tables.followed(adoption.repos, self._own_repos)
        config = self._running.model_copy(update=theirs | {"budgets": adoption.budgets or self._running.budgets})
        _require_runnable(config)
        return config

    def _config_from(self, content: bytes | str) -> Config:
        """What is running, with the keys that can change taken from the file."""
        if isinstance(content, str):
            raise Problem(content)
        if not content.strip() and self._live_config.policy.all_rules:
            raise Problem(f"{self._file} is empty; to drop every event, write rules = []")
        try:
            written = parse_config(content, self._file)
        except Problem:
            raise
        except Exception as error:  # no file, however odd, may end the daemon
            raise Problem(f"{self._file} cannot be read ({type(error).__name__}: {error})") from error
        config = self._running.model_copy(update={key: getattr(written, key) for key in RELOADED_KEYS})
        if waiting := _differences(config, written):
            log.warning(
                "config.needs_restart", keys=", ".join(waiting), fix="these keep their old values until a restart"
            )
        _require_runnable(config)
        return config


def adopt_policy(db: Session, config: Config) -> None:
    """For each policy that comes into force, at the start too."""
    policy = config.usable
    events.note_live_rules(db, policy)
    policies.adopt(
        db, policy, config.budgets, repo_tables.stored(config.repos), lacks_model=bool(config.models.problem)
    )
    daily.reconsider(db, config.budgets)
    model_outages.probe_now(db)
    alarms.clear(db, _REFUSED)
    alarms.clear(db, _NOT_FOLLOWED)  # a router that cannot follow this one either raises it again
    periodic.look_for_children(db)
    announce(db, Work.SENDS)


def require_sandbox(config: Config) -> None:
    is_live = config.is_live(None) or any(config.is_live(rule.name) for rule in config.all_rules)
    if config.worker.sandbox == "none" and is_live and not config.redis_url:
        raise Problem(
            'worker.sandbox = "none" would run commands from GitHub and Slack on this machine, so it cannot be live; '
            'start with "auto", "docker" or "bubblewrap"'
        )


def _changed_keys(old: Config, new: Config) -> list[str]:
    def value(config: Config, key: str) -> object:
        return repo_tables.stored(config.repos) if key == "repos" else getattr(config, key)

    return [key for key in RELOADED_KEYS if value(old, key) != value(new, key)]


def _require_runnable(config: Config) -> None:
    require_sandbox(config)
    if unpriced := config.unpriced:  # the file's own models were checked, but these are the ones that run
        raise Problem(f"a budget in usd needs the price of {unpriced}; add it, and restart")


def _raise_not_followed(db: Session, problem: str) -> None:
    text = f"It keeps the earlier policy, and still decides by it, because {problem}."
    alarms.raise_once(db, _NOT_FOLLOWED, "One router cannot take up the others' policy", text)


def _raise_refused(db: Session, problem: str) -> None:
    alarms.clear(db, _REFUSED)  # it told of an earlier version of the file
    text = f"{problem}. The earlier policy stays in force until the file is mended."
    alarms.raise_once(db, _REFUSED, "The changed config was refused", text)


def _quiet_seconds(content: bytes | str, before: bytes | str) -> float:
    if isinstance(content, str):
        return CUT_OFF_QUIET_SECONDS
    earlier = before if isinstance(before, bytes) else b"\n"
    is_cut_off = earlier.startswith(content) or (earlier.endswith(b"\n") and not content.endswith(b"\n"))
    return CUT_OFF_QUIET_SECONDS if is_cut_off and content != earlier else QUIET_SECONDS


def _differences(old: object, new: object, path: str = "") -> list[str]:
    """The names of the keys that differ. Never their values, which can be secret."""
    if not (isinstance(old, BaseModel | dict) and isinstance(new, BaseModel | dict)):
        return [] if old == new else [path]
    ours, theirs = dict(old), dict(new)
    return [
        name
        for key in ours | theirs
        for name in _differences(ours.get(key), theirs.get(key), f"{path}.{key}" if path else key)
    ]

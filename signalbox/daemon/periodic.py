"""Wires up what runs by the clock beside the work: the watchdog, the digest, reminders and retention."""

from router.dependencies import RouterDeps
from router.notifications.daily_digest import DigestTask
from router.notifications.reminders import ReminderTask
from router.periodic import Task
from router.periodic.retention import RetentionTask
from router.watchdog.settings import Expectations
from router.watchdog.watchdog import Watchdog
from signalbox.config.model import Config
from tickets.admin.retention import Retention

# A recipe can have more commands, but hardly more that each use up their whole time limit.
_CHECK_COMMANDS = 4
_TRIES = 2


def tasks(router: RouterDeps, config: Config) -> list[Task]:
    """With no Slack token, a digest or an alarm still tries to go, so that the inbox shows why it cannot."""
    found: list[Task] = [Watchdog(router, config.watchdog, _expectations(router, config))]
    if config.digest:
        found.append(DigestTask(router, config.digest, config.public_url))
    if router.slack_connection and config.reminders.enabled:
        found.append(ReminderTask(router, config.reminders, config.public_url))
    if config.retention != Retention():
        found.append(RetentionTask(router.ledger, config.retention))
    return found


def _expectations(router: RouterDeps, config: Config) -> Expectations:
    models = config.models
    chat_models = filter(None, (models.for_work, models.subagent, models.summary))
    model_seconds = max((each.timeout_seconds for each in chat_models), default=0)
    command_seconds, setup_seconds = config.worker.command_seconds, config.worker.setup_seconds
    # Any repository may have a set-up. It can wait twice its limit for another ticket's, and then run itself.
    longest_setup = 3 * setup_seconds
    return Expectations(
        slots=None if config.redis_url else config.worker.slots,
        repo_slots=config.worker.repo_slots,
        model_seconds=model_seconds + (models.fallback.timeout_seconds if models.fallback else 0),
        tool_seconds=max(command_seconds, longest_setup, *(each.call_seconds for each in config.mcp.values())),
        checks_seconds=setup_seconds + _CHECK_COMMANDS * _TRIES * command_seconds,
        pushed=frozenset(name for name, source in router.sources.items() if source.is_pushed),
        polled=frozenset(name for name, source in router.sources.items() if source.is_polled),
    )

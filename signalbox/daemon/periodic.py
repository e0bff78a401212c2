"""Wires up what runs by the clock beside the work: the watchdog, the digest, reminders and retention."""

from router.dependencies import RouterDeps
from router.notifications.daily_digest import DigestTimer
from router.notifications.reminders import Reminders
from router.periodic import Task
from router.periodic.retention import Pruner
from router.watchdog.settings import Normal
from router.watchdog.watchdog import Watchdog
from rules.events import GITHUB, SLACK
from signalbox.config.model import Config
from signalbox.config.secrets import Secrets
from tickets.admin.retention import Retention

# A recipe can have more commands, but hardly more that each use up their whole time limit.
_CHECK_COMMANDS = 4
_TRIES = 2


def tasks(router: RouterDeps, config: Config, secrets: Secrets) -> list[Task]:
    """With no Slack token, a digest or an alarm still tries to go, so that the inbox shows why it cannot."""
    found: list[Task] = [Watchdog(router, config.watchdog, _normal(router, config, secrets))]
    if config.digest:
        found.append(DigestTimer(router, config.digest, config.public_url))
    if router.slack_connection and config.reminders.enabled:
        found.append(Reminders(router, config.reminders, config.public_url))
    if config.retention != Retention():
        found.append(Pruner(router.ledger, config.retention))
    return found


def _normal(router: RouterDeps, config: Config, secrets: Secrets) -> Normal:
    models, has_webhook = config.models, secrets.github.webhook_secret is not None
    chat_models = filter(None, (models.for_work, models.subagent, models.summary))
    model_seconds = max((each.timeout_seconds for each in chat_models), default=0)
    command_seconds, setup_seconds = config.worker.command_seconds, config.worker.setup_seconds
    # Any repository may have a set-up. It can wait twice its limit for another ticket's, and then run itself.
    longest_setup = 3 * setup_seconds
    pushed = {GITHUB: has_webhook, SLACK: secrets.slack.signing_secret or secrets.slack.app_token}
    polled = {
        GITHUB: router.connection and config.github.poll_interval(has_webhook=has_webhook),
        SLACK: router.slack_connection and config.slack.catch_up_seconds,
    }
    return Normal(
        slots=None if config.redis_url else config.worker.slots,
        repo_slots=config.worker.repo_slots,
        model_seconds=model_seconds + (models.fallback.timeout_seconds if models.fallback else 0),
        tool_seconds=max(command_seconds, longest_setup, *(each.call_seconds for each in config.mcp.values())),
        checks_seconds=setup_seconds + _CHECK_COMMANDS * _TRIES * command_seconds,
        pushed=frozenset(source for source, is_so in pushed.items() if is_so),
        polled=frozenset(source for source, is_so in polled.items() if is_so),
    )

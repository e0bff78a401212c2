"""What a daemon logs as it starts: what is ready, and the fix for what is not."""

import structlog

from router.dependencies import RouterDeps
from router.github.settings import NO_CREDENTIALS
from router.slack.settings import NO_TOKEN
from rules.sources import GITHUB, SLACK
from signalbox.config.model import Config
from signalbox.config.secrets import Secrets
from tickets.db.ledger import Ledger
from tickets.queue import pause
from worker.sandbox.base import SandboxError
from worker.turn.handler import TurnHandler

log = structlog.get_logger()


def report(config: Config, secrets: Secrets, router: RouterDeps, url: str) -> None:
    policy = router.policy
    live = [rule.name for rule in policy.all_rules if policy.is_live(rule.name)]
    log.info("daemon.listening", url=url, mode=policy.mode, rules=len(policy.all_rules), live_rules=len(live))
    if config.models.problem:
        log.warning("setup.model", fix=f"only observing, because {config.models.problem}")
    if config.unshared_ledger:
        log.warning("setup.database", fix=config.unshared_ledger)
    _report_github(config, secrets, router)
    _report_slack(config, secrets)
    if not policy.all_rules:
        log.warning("setup.rules", fix="every event is dropped; add [[rules]] to signalbox.toml")


def report_pause(ledger: Ledger) -> None:
    if paused := ledger.query(pause.current):
        log.warning("daemon.paused", by=paused.by, reason=paused.why, fix="nothing is done until `signalbox unpause`")


async def report_sandbox(turns: TurnHandler | None) -> None:
    if turns:
        try:
            engine = await turns.engine()
        except SandboxError as error:
            log.warning("setup.sandbox", fix=f"workers cannot run commands, because {error}")
        else:
            log.info("sandbox.ready", kind=engine.name, limits=engine.limits)


def _report_github(config: Config, secrets: Secrets, router: RouterDeps) -> None:
    has_webhook = secrets.github.webhook_secret is not None
    is_wanted = config.repos or any(rule.source == GITHUB or rule.repos for rule in config.all_rules)
    poll_seconds = config.github.poll_interval(has_webhook=has_webhook)
    if router.connection is None:
        if has_webhook or is_wanted or router.slack_connection is None:
            log.warning("setup.github", fix=NO_CREDENTIALS)
    elif has_webhook or poll_seconds:
        log.info("github.ready", webhook=has_webhook, poll_seconds=poll_seconds)
    else:
        fix = "set SIGNALBOX_GITHUB_WEBHOOK_SECRET, or remove github.poll_seconds = 0"
        log.warning("setup.webhook", fix=f"no event from GitHub can arrive; {fix}")


def _report_slack(config: Config, secrets: Secrets) -> None:
    slack = secrets.slack
    if slack.bot_token is None:
        if slack.signing_secret or any(rule.source == SLACK for rule in config.all_rules):
            log.warning("setup.slack", fix=NO_TOKEN)
    elif slack.app_token or slack.signing_secret:
        log.info("slack.ready", events="socket" if slack.app_token else "webhook")
    else:
        fix = "set SIGNALBOX_SLACK_APP_TOKEN for Socket Mode, or SIGNALBOX_SLACK_SIGNING_SECRET for HTTP"
        log.warning("setup.slack", fix=f"Slack has no way to deliver messages, buttons or commands; {fix}")

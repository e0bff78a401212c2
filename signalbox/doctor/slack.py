"""The Slack checks."""

import asyncio

from router.failures import Refused
from router.slack import reads
from router.slack.api import client
from router.slack.api.client import Slack
from router.slack.api.errors import SlackRefused
from router.slack.manifest import APPS_PAGE, WEBHOOK_PATH
from router.slack.settings import SlackSecrets
from rules.sources import SLACK
from signalbox.config.model import Config
from signalbox.config.secrets import read_service
from signalbox.config.secrets_file import SecretsFile
from signalbox.config.services import rules_for, slack_channels, slack_groups, slack_members, slack_scopes, uses_slack
from signalbox.doctor.findings import Finding, Section, Verdict, failed, failed_with, ok, skipped, warning
from signalbox.doctor.groups import check_group
from signalbox.errors import Problem

_CHANNELS_AT_ONCE = 4
_NOT_A_MEMBER = {"guest": "a guest", "outsider": "from another organisation"}
_NEW_APP_TOKEN = "generate a token with connections:write under Basic Information → App-Level Tokens"


async def examine_slack(config: Config, seconds: float) -> list[Finding]:
    section = Section("slack", seconds, f"check api_url, and that {config.slack.api_url} can be reached")
    try:
        secrets = read_service(SlackSecrets)
    except Problem as problem:
        return [section.note("tokens", failed_with(problem, "copy it again from the app's settings"))]
    slack = client.connect(config.slack, secrets, config.timing.send_seconds)
    if slack is None:
        if not uses_slack(config):
            return [section.note("bot token", skipped("no rule uses Slack; `signalbox init --slack` adds it"))]
        fix = f"install the app at {APPS_PAGE}, and set SIGNALBOX_SLACK_BOT_TOKEN in {SecretsFile(config).path}"
        return [section.note("bot token", failed("there is none", fix))]
    try:
        bot, events = await asyncio.gather(
            section.examine("bot token", _sign_in(slack)), section.examine("events", _check_events(config, secrets))
        )
        if bot.has_failed:
            return [bot, events, section.note("the rest", skipped("needs a bot token that works"))]
        return [bot, events, *await _examine_access(section, config, slack)]
    finally:
        await slack.close()


async def _examine_access(section: Section, config: Config, slack: Slack) -> list[Finding]:
    turns = asyncio.Semaphore(_CHANNELS_AT_ONCE)

    async def examine_channel(channel: str) -> Finding:
        async with turns:
            return await section.examine(channel, _check_channel(slack, channel, config.name))

    members = slack_members(config)
    return await asyncio.gather(
        section.examine("scopes", _check_scopes(slack, slack_scopes(config))),
        *([section.examine("members", _check_members(slack, members))] if members else []),
        *(section.examine(f"group {group}", check_group(slack, group)) for group in slack_groups(config)),
        *map(examine_channel, slack_channels(config)),
    )


async def _sign_in(slack: Slack) -> Verdict:
    me = await slack.read("auth.test")
    if not me.get("bot_id"):
        return failed("it is a person's token", "use the Bot User OAuth Token, which starts with xoxb-")
    return ok(f"@{me.get('user')} in {me.get('team')}")


async def _check_events(config: Config, secrets: SlackSecrets) -> Verdict:
    if secrets.app_token:
        try:
            await client.socket_url(config.slack, secrets.app_token.get_secret_value(), config.timing.send_seconds)
        except Refused as error:
            cause = str(error).partition("; ")[0]
            return failed(cause, f"turn Socket Mode on, {_NEW_APP_TOKEN}, and put it in SIGNALBOX_SLACK_APP_TOKEN")
        return ok("over Socket Mode, which needs no public address; the app token works")
    if secrets.signing_secret:
        return ok(f"over HTTP at {WEBHOOK_PATH}; only a delivery can prove the signing secret")
    fix = f"{_NEW_APP_TOKEN} and set SIGNALBOX_SLACK_APP_TOKEN, or for HTTP set SIGNALBOX_SLACK_SIGNING_SECRET"
    if rules_for(config, SLACK):
        return failed("none can arrive", fix)
    return warning("it can post, but hears no reply and no button", fix)


async def _check_scopes(slack: Slack, needed: tuple[str, ...]) -> Verdict:
    granted = await slack.scopes()
    if missing := [scope for scope in needed if scope not in granted]:
        fix = "add that under OAuth & Permissions → Bot Token Scopes, then reinstall the app"
        return failed(f"the bot token lacks {', '.join(missing)}", fix)
    spare = sorted(granted.difference(needed))
    return ok("all that Signalbox needs" + (f", and also {', '.join(spare)}" if spare else ", and no more"))


async def _check_channel(slack: Slack, channel: str, name: str) -> Verdict:
    invite = f"type /invite @{name.lower()} in it"
    try:
        found = (await slack.read("conversations.info", channel=channel))["channel"]
    except SlackRefused as error:
        if error.code != "channel_not_found":
            raise
        return failed("there is no such channel, or it is private", f"check the id, and {invite}")
    title = "a DM" if found.get("is_im") else f"#{found.get('name')}"
    if found.get("is_archived"):
        return failed(f"{title} is archived", "unarchive it, or take it out of the config")
    if not (found.get("is_member") or found.get("is_im")):
        return failed(f"the app is not in {title}", invite)
    return ok(f"the app is in {title}")


async def _check_members(slack: Slack, members: list[str]) -> Verdict:
    """A mistyped id shuts its owner out, and no event would say why."""
    names, unknown, strangers = [], [], []
    for member in members:
        try:
            user = (await slack.read("users.info", user=member))["user"]
        except SlackRefused as error:
            if error.code != "user_not_found":
                raise
            user = {"deleted": True}
        if user.get("deleted"):
            unknown.append(member)
            continue
        names.append(f"{member} is {user.get('real_name') or user.get('name')}")
        if remark := _NOT_A_MEMBER.get(await reads.membership(slack, member)):
            strangers.append(f"{names[-1]}, {remark}")
    if unknown:
        return failed(f"{', '.join(unknown)}: no active member", "use “Copy member ID” in the profile, or remove it")
    if strangers:
        fix = "an account that the config names has its rights all the same, so remove it unless you mean that"
        return warning("; ".join(strangers), fix)
    return ok(", ".join(names))

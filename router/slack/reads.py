"""What the router asks Slack."""

from router.slack.client import Slack
from router.slack.errors import SlackRefused
from rules.events import Exposure
from rules.facts import MEMBER


async def standing(slack: Slack, account: str) -> str:
    try:
        user = (await slack.read("users.info", user=account))["user"]
    except SlackRefused as refusal:
        if refusal.code not in ("user_not_found", "user_not_visible"):
            raise
        return "none"
    if user.get("deleted"):
        return "none"
    if user.get("is_bot"):
        return "bot"
    me = await slack.identity()
    # On Enterprise Grid, `team_id` is only one of the workspaces that a person belongs to.
    teams = [user.get("team_id"), *((user.get("enterprise_user") or {}).get("teams") or ())]
    if user.get("is_stranger") or me.team is None or me.team not in teams:
        return "outsider"
    return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else MEMBER


async def exposure(slack: Slack, channel: str) -> Exposure:
    try:
        conversation = (await slack.read("conversations.info", channel=channel))["channel"]
    except SlackRefused as refusal:
        if refusal.code != "channel_not_found":
            raise
        return Exposure.CLOSED  # a slash command can come from a private channel that the app is not in
    if conversation.get("is_im"):
        return Exposure.DIRECT
    is_open = conversation.get("is_private") is False and not conversation.get("is_mpim")
    return Exposure.TEAM if is_open else Exposure.CLOSED

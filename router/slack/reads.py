"""What the router asks Slack."""

from router.slack.client import Slack
from rules.events import Exposure
from rules.facts import MEMBER


async def standing(slack: Slack, account: str) -> str:
    user = (await slack.read("users.info", user=account))["user"]
    if user.get("deleted"):
        return "none"
    if user.get("is_bot"):
        return "bot"
    if user.get("is_stranger") or user.get("team_id") != (await slack.read("auth.test"))["team_id"]:
        return "outsider"
    return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else MEMBER


async def exposure(slack: Slack, channel: str) -> Exposure:
    found = (await slack.read("conversations.info", channel=channel))["channel"]
    if found.get("is_im"):
        return Exposure.DIRECT
    return Exposure.TEAM if found.get("is_private") is False and not found.get("is_mpim") else Exposure.CLOSED


async def file_text(slack: Slack, file_id: str) -> str:
    """The file's text, or a line in brackets that says why it cannot be read."""
    return str((await slack.read("files.info", file=file_id)).get("content", "(not a text file)"))

"""What the router asks Slack."""

from router.failures import Refused
from router.slack.api.client import Json, Slack, pages
from router.slack.api.errors import SlackRefused
from rules.events import Exposure
from rules.facts import MEMBER

OUTSIDER = "outsider"
_SHARED_OUTSIDE = ("is_ext_shared", "is_pending_ext_shared", "pending_shared", "pending_connected_team_ids")


async def membership(slack: Slack, account: str) -> str:
    user = await _user(slack, account)
    if user is None:
        return "none"
    if user.get("is_bot"):
        return "bot"
    me = await slack.identity()
    # On Enterprise Grid, `team_id` is only one of the workspaces that a person belongs to.
    teams = [user.get("team_id"), *((user.get("enterprise_user") or {}).get("teams") or ())]
    if user.get("is_stranger") or me.team is None or me.team not in teams:
        return OUTSIDER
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


async def is_shared_outside(slack: Slack, channel: str) -> bool:
    """An invitation counts, since whoever accepts it can read what was said before."""
    try:
        conversation = (await slack.read("conversations.info", channel=channel))["channel"]
    except SlackRefused as refusal:
        if refusal.code != "channel_not_found":
            raise
        return False  # nothing can be posted there either
    if any(map(conversation.get, _SHARED_OUTSIDE)):
        return True
    # `is_shared` also holds between the workspaces of one organisation.
    if conversation.get("is_shared") and not conversation.get("is_org_shared"):
        return True
    return bool(conversation.get("is_im")) and await membership(slack, conversation["user"]) == OUTSIDER


async def time_zone(slack: Slack, account: str) -> str | None:
    """From the person's profile, where it may be empty. None if there is no such person any more."""
    user = await _user(slack, account)
    return None if user is None or user.get("is_bot") else str(user.get("tz") or "")


async def conversations_with(slack: Slack, account: str) -> set[str]:
    """Those that the person is in, as far as the app can see them."""
    kinds = "public_channel,private_channel,mpim,im"
    listed = pages(slack.read, "users.conversations", "channels", types=kinds, user=account)
    return {each["id"] async for page in listed for each in page}


async def dm_with(slack: Slack, account: str) -> str | None:
    """Slack takes a post to a person's id, but shows its history only under the conversation's."""
    listed = pages(slack.read, "users.conversations", "channels", types="im")
    return next(iter([each["id"] async for page in listed for each in page if each.get("user") == account]), None)


async def _user(slack: Slack, account: str) -> Json | None:
    try:
        user: Json = (await slack.read("users.info", user=account))["user"]
    except SlackRefused as refusal:
        if refusal.code not in ("user_not_found", "user_not_visible"):
            raise
        return None
    return None if user.get("deleted") else user


async def describe_group(slack: Slack, group: str) -> Json:
    """From the whole list, because only that says whether a group is disabled."""
    listed = await slack.read("usergroups.list", include_disabled=True, include_users=True)
    for each in listed.get("usergroups") or ():
        if each.get("id") == group:
            return dict(each)
    raise Refused(f"the workspace has no user group {group}; use “Copy group ID” in the group's menu")


def is_disabled(group: Json) -> bool:
    return bool(group.get("date_delete"))


async def has_member(slack: Slack, group: str, account: str) -> bool:
    found = await describe_group(slack, group)
    return not is_disabled(found) and account in (found.get("users") or ())

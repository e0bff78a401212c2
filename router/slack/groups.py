"""Who is in a user group of the workspace."""

from router.failures import Refused
from router.slack.client import Json, Slack


async def describe(slack: Slack, group: str) -> Json:
    """From the whole list, because only that says whether a group is disabled."""
    listed = await slack.read("usergroups.list", include_disabled=True, include_users=True)
    for each in listed.get("usergroups") or ():
        if each.get("id") == group:
            return dict(each)
    raise Refused(f"the workspace has no user group {group}; use “Copy group ID” in the group's menu")


def is_disabled(group: Json) -> bool:
    return bool(group.get("date_delete"))


async def has_member(slack: Slack, group: str, account: str) -> bool:
    found = await describe(slack, group)
    return not is_disabled(found) and account in (found.get("users") or ())

"""Who is in a team of an organisation."""

from typing import Any

from router.failures import Refused
from router.github.client import GitHub


async def has_member(github: GitHub, team: str, login: str) -> bool:
    """`team` is "org/slug". GitHub counts the members of its child teams too."""
    org, _, slug = team.partition("/")
    try:
        found = await github.get_in_org(org, "/teams/{slug}/memberships/{login}", slug=slug, login=login)
    except Refused as error:
        if error.status != 404:
            raise
        await describe(github, team)  # a team that we cannot see is a 404 too, and that is no answer
        return False
    return bool(found.get("state") == "active")  # "pending" is only an invitation


async def describe(github: GitHub, team: str) -> dict[str, Any]:
    org, _, slug = team.partition("/")
    try:
        return dict(await github.get_in_org(org, "/teams/{slug}", slug=slug))
    except Refused as error:
        if error.status != 404:
            raise
        fix = "check its slug, and grant Members (read) on the organisation, or read:org to a classic token"
        raise Refused(f"the team {team} does not exist, or is hidden from Signalbox; {fix}") from error

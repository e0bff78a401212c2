"""Whether the teams and user groups that rules name can be read. Events that depend on one wait while it cannot."""

from adapters.text import counted
from router.github import reads as github_reads
from router.github.api.client import GitHub
from router.slack import reads as slack_reads
from router.slack.api.client import Slack
from signalbox.doctor.findings import Verdict, ok, warning


async def check_team(github: GitHub, team: str) -> Verdict:
    found = await github_reads.describe_team(github, team)
    return ok(f"{found.get('name')}, with {counted(found.get('members_count') or 0, 'member')}")


async def check_group(slack: Slack, group: str) -> Verdict:
    found = await slack_reads.describe_group(slack, group)
    if slack_reads.is_disabled(found):
        return warning(f"@{found.get('handle')} is disabled, so it covers nobody", "enable it, or remove it")
    return ok(f"@{found.get('handle')}, with {counted(len(found.get('users') or ()), 'member')}")

"""Which repository a local checkout is a clone of, going by its `origin`."""

import asyncio
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from adapters.git import GitError, git_in, split_remote
from router.github.settings import GitHubSettings, site_of

_SSH_SECONDS = 5


@dataclass(frozen=True)
class Origin:
    repo: str  # owner/name, in lower case
    is_on_github: bool  # the one in the config; anywhere else, a stranger may have taken the same name


async def origin_of(checkout: Path, github: GitHubSettings) -> Origin | None:
    try:
        scheme, host, path = split_remote(await git_in(checkout, "remote", "get-url", "origin"))
    except (GitError, OSError, ValueError):
        return None
    if not (named := re.fullmatch(r"(.*/)?([\w-]+/[\w.-]+?)(?:\.git)?/*", path, re.IGNORECASE)):
        return None
    place = (named[1] or "").strip("/")
    sites = {(name, folder.strip("/")) for _, name, folder in map(split_remote, (github.git_root, site_of(github)))}
    is_on_github = (host.lower(), place) in sites
    if "ssh" in scheme and not is_on_github:
        real = await asyncio.to_thread(_ssh_host, host)
        # The second is where GitHub takes ssh on port 443.
        is_on_github = not place and any(real in (name, f"ssh.{name}") for name, _ in sites if name)
    return Origin(named[2].lower(), is_on_github)


def _ssh_host(alias: str) -> str:
    """What the operator's ssh config makes of the name. `-G` prints the settings, and connects to nothing."""
    try:
        answer = subprocess.run(
            ["ssh", "-G", "--", alias], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SSH_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return alias
    found = re.search(r"^hostname (\S+)$", answer.stdout.decode(errors="replace"), re.MULTILINE)
    return found[1].lower() if found else alias

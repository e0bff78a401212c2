"""The checkout that a new ticket would get, for a command that has no ticket."""

import re
from contextlib import AsyncExitStack
from pathlib import Path

from adapters.git import GitError, git_in
from router.git.mirror import Mirrors, Remote
from router.github import reads
from router.github.api import client
from router.github.reads import require_fits
from router.github.settings import GitHubSecrets
from router.github.submodules import Submodules
from router.jobs import local
from rules.repositories import covers_repo, may_read
from signalbox.config.model import Config
from signalbox.config.secrets import read_service
from signalbox.errors import Problem
from tickets.db.ledger import Refusal
from tickets.delivery.outbox import is_local
from tickets.models.records import Checkout


async def name_of(repo: str) -> str:
    """What `--repo` means: the absolute path of a checkout's top folder, or OWNER/NAME."""
    folder = Path(repo).expanduser()
    if not folder.exists():
        if re.fullmatch(r"\w[\w-]*/\w[\w.-]*", repo):
            return repo
        raise Problem(f"{repo} does not exist; --repo takes a folder, or OWNER/NAME on GitHub")
    if not folder.is_dir():
        raise Problem(f"{repo} is a file; --repo takes a folder, or OWNER/NAME on GitHub")
    try:
        return await git_in(folder, "rev-parse", "--show-toplevel")
    except GitError as error:
        raise Problem(f"{repo} is not a git checkout ({error}); run `git init` there and commit") from None


async def checkout_of(config: Config, repo: str) -> Checkout:
    """`repo` is from `name_of`. Raises Problem and Failure."""
    github = None
    if not is_local(repo):
        github = client.connect(config.github, read_service(GitHubSecrets), config.timing.send_seconds)
        if github is None:
            raise Problem(f"there is no GitHub credential to fetch {repo} with; run `signalbox init`")

    async def remote_of(name: str) -> Remote:
        assert github
        return await github.remote(name)

    async def permit(name: str, is_private: bool) -> None:
        if is_private and not any(covers_repo(rule, repo) and may_read(rule, name) for rule in config.rules):
            raise Refusal(f"{name} is not a public repository, and no rule for {repo} has it in read_repos.")

    mirrors = Mirrors(config.data_dir / "mirrors", remote_of)
    async with AsyncExitStack() as exits:
        if github:
            exits.push_async_callback(github.close)
            repository = await reads.repository(github, repo)
            require_fits(config.workspaces, repository)
            mirror, branch = await mirrors.of(repo), repository.default_branch
            if (commit := await mirror.fetch(f"refs/heads/{branch}")) is None:
                raise Problem(f"{repo} has no commit on {branch}; push one")
            checkout = await mirror.checkout(commit, branch)
        else:
            checkout = await local.starting_point(await mirrors.of(repo), repo)
        return await Submodules(repo, mirrors, github, config.workspaces, permit).add_to(checkout)

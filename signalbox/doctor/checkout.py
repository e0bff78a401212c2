"""The commit that a new ticket on a repository would start from."""

from pathlib import Path

from adapters.git import GitError, git_in
from router.github import client, reads
from router.github.settings import GitHubSecrets
from router.mirror import Mirrors
from rules.validation import REPO_NAME
from signalbox.config import Config
from signalbox.problem import Problem
from signalbox.secrets import read_service
from tickets.records import Checkout


async def checkout_of(config: Config, repo: str) -> tuple[str, Checkout]:
    """`repo` is a folder, or OWNER/NAME. Also returns what a ticket would call it."""
    folder = Path(repo).expanduser()
    if not (folder.exists() or REPO_NAME.fullmatch(repo)):
        raise Problem(f"{repo} does not exist; --repo takes a folder, or OWNER/NAME on GitHub")
    github = None if folder.exists() else client.connect(config.github, read_service(GitHubSecrets), 60)
    if not (folder.exists() or github):
        raise Problem(f"there is no GitHub credential to fetch {repo} with; run `signalbox init`")
    try:
        if github:
            branch = (await reads.repository(github, repo)).default_branch
        else:
            repo, branch = await git_in(folder, "rev-parse", "--show-toplevel"), "HEAD"
        mirror = await Mirrors(config.data_dir / "mirrors", lambda name: github.remote(name)).of(repo)  # type: ignore[union-attr]
        commit = await mirror.fetch(f"refs/heads/{branch}" if github else "HEAD")
    except GitError as error:
        raise Problem(f"{repo} is not a git checkout ({error}); run `git init` there and commit") from None
    finally:
        if github:
            await github.close()
    if commit is None:
        raise Problem(f"{repo} has no commit on {branch}; commit something first")
    return repo, await mirror.checkout(commit, branch)

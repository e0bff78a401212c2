"""`ask` runs in other people's repositories, which must not get to configure it."""

from pathlib import Path

from adapters.git import GitError, git_in
from signalbox.config.model import DEFAULT_DATA_DIR, DEFAULT_FILE
from signalbox.errors import Problem


async def refuse_committed_settings() -> None:
    """Either could send a key to another server, or switch the sandbox off."""
    try:
        tracked = await git_in(Path.cwd(), "ls-files")
    except GitError:
        return
    for path in tracked.lower().split("\n"):  # some file systems ignore case
        name = path.strip('"').partition("/")[0]
        if name in (str(DEFAULT_FILE), str(DEFAULT_DATA_DIR)):
            raise Problem(
                f"{name} is committed to this repository, so it is not trusted by default; "
                "read it, then name it or a config of your own with --config"
            )

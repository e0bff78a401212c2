"""What a command finds in its environment, whichever sandbox runs it."""

from worker.sandbox.base import REPOS, SCRATCH

USER = "signalbox"
HOSTNAME = "sandbox"

ENVIRONMENT = {
    "HOME": SCRATCH,
    "SCRATCH": SCRATCH,
    "REPOS": REPOS,
    "USER": USER,
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "PYTHONDONTWRITEBYTECODE": "1",
    "GIT_OPTIONAL_LOCKS": "0",  # the git directory is read-only
    # Some engines show mounted folders as another user's, and git then refuses to read them.
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "*",
}

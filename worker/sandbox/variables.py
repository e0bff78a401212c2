"""What a command finds in its environment, whichever sandbox runs it."""

import re
import shlex
from collections.abc import Mapping

from worker.files import REPOS, SCRATCH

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
# Ends a script for sh, whose first argument is the command. Models and CI files both write for bash.
EXEC_SHELL = '{ command -v bash >/dev/null && exec bash -c "$1"; exec /bin/sh -c "$1"; }'
_REFERENCE = re.compile(r"(\$\$|\$[A-Za-z_][A-Za-z0-9_]*|\$\{[A-Za-z_][A-Za-z0-9_]*\})")


def exporting(env: Mapping[str, str]) -> str:
    """What goes before a command. `$NAME` is the sandbox's variable, `$$` is a dollar sign, and the rest is literal.

    A repository's `env` goes this way, since the sandbox's own also reaches the programs that confine the command.
    """
    return "".join(f"export {name}={_word(value)}; " for name, value in env.items())


def _word(value: str) -> str:
    parts = _REFERENCE.split(value)
    return "".join(
        "'$'" if part == "$$" else f'"{part}"' if position % 2 else shlex.quote(part)
        for position, part in enumerate(parts)
    )

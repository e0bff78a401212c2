"""A repository's `env`, as words for the shell that runs a command.

Not the sandbox's own environment, which also reaches the programs that confine and supervise the command.
"""

import re
import shlex
from collections.abc import Mapping

_REFERENCE = re.compile(r"(\$\$|\$[A-Za-z_][A-Za-z0-9_]*|\$\{[A-Za-z_][A-Za-z0-9_]*\})")


def exporting(env: Mapping[str, str]) -> str:
    """What goes before a command. `$NAME` is the sandbox's variable, `$$` is a dollar sign, and the rest is literal."""
    return "".join(f"export {name}={_word(value)}; " for name, value in env.items())


def _word(value: str) -> str:
    parts = _REFERENCE.split(value)
    return "".join(
        "'$'" if part == "$$" else f'"{part}"' if position % 2 else shlex.quote(part)
        for position, part in enumerate(parts)
    )

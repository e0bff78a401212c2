"""A script that runs a command which can open everything but some paths, given as a JSON list before it."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import py_landlock as landlock
from py_landlock import AccessFs
from py_landlock.abi import get_supported_fs
from py_landlock.libc import get_prctl
from py_landlock.prctl import set_no_new_privs

_FOR_FILES = AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
_SET_SECUREBITS, _NO_ROOT = 28, 1


def restrict(hidden: list[Path]) -> None:
    """Landlock can only allow, so it is given everything beside the way to each hidden path."""
    everything = get_supported_fs(landlock.get_abi_version())
    rules = landlock.create_ruleset(landlock.RulesetAttr(handled_access_fs=everything))

    def allow(path: Path, access: AccessFs) -> None:
        with suppress(OSError):  # it has gone meanwhile
            opened = os.open(path, os.O_PATH)
            landlock.add_rule(rules, landlock.PathBeneathAttr(allowed_access=access & everything, parent_fd=opened))
            os.close(opened)

    allow(Path("/"), AccessFs.READ_DIR)  # imports list the folders that they pass
    above = {folder for path in hidden for folder in path.parents}
    for folder in above:
        with suppress(PermissionError):
            for path in folder.iterdir():
                if path not in above and path not in hidden and not path.is_symlink():
                    allow(path, everything if path.is_dir() else _FOR_FILES)
    get_prctl()(_SET_SECUREBITS, _NO_ROOT, 0, 0, 0)  # root's capabilities would open the daemon's environment
    set_no_new_privs()
    landlock.restrict_self(rules, None)


if __name__ == "__main__":
    _, paths, *command = sys.argv
    restrict([Path(each) for each in json.loads(paths)])
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")

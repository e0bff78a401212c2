"""Keeps Signalbox's files and processes from a stdio server. It keeps the network and the user's other files."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from py_landlock import LandlockError, get_abi_version

from adapters.mcp.settings import McpServer
from adapters.text import one_line

_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--cap-drop", "ALL", "--die-with-parent"),
    *("--bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_LANDLOCKED = str(Path(__file__).with_name("landlocked.py"))
# These put the server in a container or under another user, with privileges that bubblewrap would take away.
_CONFINE_IT_THEMSELVES = ("docker", "podman", "sudo")


def confined(server: McpServer) -> list[str]:
    """Its command, under bubblewrap if it can be, or else under Landlock."""
    command = list(server.command or ())
    if not _is_wanted(server) or why_exposed(server):
        return command
    paths = {path.resolve() for path in (*server.hidden, *_named_by_variables()) if os.path.exists(path)}  # noqa: PTH110
    folders = sorted(path for path in paths if path.is_dir())
    # A link leads out of a hidden folder, as from secrets.env to where a secret store keeps it.
    paths |= {each.resolve() for folder in folders for each in folder.iterdir() if each.is_symlink() and each.exists()}
    outermost = sorted(each for each in paths if paths.isdisjoint(each.parents))
    if _why_not_working(shutil.which("bwrap")):
        return [sys.executable, "-I", _LANDLOCKED, json.dumps(outermost, default=str), *command]
    masks: list[str] = []
    for path in outermost:
        masks += ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))
    return [shutil.which("bwrap") or "bwrap", *_ISOLATION, *masks, "--chdir", str(server.cwd), "--", *command]


def why_exposed(server: McpServer) -> str | None:
    """Why it can read Signalbox's files although the config does not say that it may."""
    why = _why_not_working(shutil.which("bwrap")) if _is_wanted(server) else None
    return f"{why}, and this system has no Landlock" if why and not _has_landlock() else None


def _has_landlock() -> bool:
    try:
        return get_abi_version() > 0
    except LandlockError:
        return False


def _is_wanted(server: McpServer) -> bool:
    command = server.command
    return bool(command and server.sandbox and server.hidden and Path(command[0]).name not in _CONFINE_IT_THEMSELVES)


def _named_by_variables() -> list[Path]:
    """The GitHub App's key can be anywhere, and systemd keeps a service's credentials in a folder of its own."""
    values = (os.environ.get(name, "").strip() for name in ("SIGNALBOX_GITHUB_PRIVATE_KEY", "CREDENTIALS_DIRECTORY"))
    return [Path(os.path.expanduser(value)) for value in values if value]  # noqa: PTH111


@cache
def _why_not_working(program: str | None) -> str | None:
    if program is None:
        return "bubblewrap is not installed"
    ran = subprocess.run([program, *_ISOLATION, "true"], capture_output=True, text=True, timeout=60, check=False)
    return f"bubblewrap cannot start ({one_line(ran.stderr, 200)})" if ran.returncode else None

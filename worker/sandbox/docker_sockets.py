"""Where the container engines of a laptop listen."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import gettempdir

_IN_HOME = (
    ".docker/run/docker.sock",  # Docker Desktop on macOS
    ".docker/desktop/docker.sock",  # and on Linux
    ".orbstack/run/docker.sock",
    ".colima/*/docker.sock",
    ".config/colima/*/docker.sock",
    ".rd/docker.sock",  # Rancher Desktop
    ".local/share/containers/podman/machine/podman.sock",
    ".local/share/containers/podman/machine/*/podman.sock",
)
_IN_RUNTIME = ("docker.sock", "podman/podman.sock")  # rootless
_IN_TEMPORARY = ("podman/*-api.sock",)  # Podman 5 on macOS
SYSTEM_WIDE = ("run/podman/podman.sock",)


def usual_sockets() -> Iterator[Path]:
    """Those that exist. Another user's is left out, since whoever answers there would be handed every checkout."""
    places = (
        (os.path.expanduser("~"), _IN_HOME),  # noqa: PTH111 - Path.home() raises for a user with no home
        (os.environ.get("COLIMA_HOME"), ("*/docker.sock",)),
        (os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}", _IN_RUNTIME),
        (gettempdir(), _IN_TEMPORARY),
        ("/", SYSTEM_WIDE),
    )
    for folder, patterns in places:
        for pattern in patterns if folder else ():
            try:
                found = [each for each in sorted(Path(folder or "").glob(pattern)) if _is_ours(each)]
            except OSError:
                continue
            yield from found


def _is_ours(path: Path) -> bool:
    return path.is_socket() and path.stat().st_uid in (0, os.getuid())

"""The system, the shell and the programs that a sandbox has, as far as this process knows without starting one."""

import os
import platform
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from adapters.text import one_line, printable
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.bubblewrap.mounts import PATH, SYSTEM
from worker.sandbox.probe import try_out
from worker.settings import WorkerSettings

_VERSIONED = ("python3", "node", "go", "rustc", "java", "ruby", "php", "gcc")
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "firefox")
_PROGRAMS = (*_VERSIONED, "npm", "pnpm", "yarn", "bun", "uv", "cargo", "dotnet", "make", "git", "rg", "jq", *_BROWSERS)
# Where a program's version is written, from the folder above its own. The others have it in their real names.
_VERSION_FILES = {
    "node": ("include/node/node_version.h", r"NODE_MAJOR_VERSION (\d+)"),
    "go": ("VERSION", r"go(\d+\.\d+)"),
    "java": ("release", r'JAVA_VERSION="(\d+)'),
}
_WORDY = re.compile(r"GNU/| \(.*\)")

# For an image. Prints the system, and then a line for each program.
PROBE = f"""(. /etc/os-release; printf %s "$PRETTY_NAME") 2>/dev/null; echo " $(uname -sm 2>/dev/null)"
for each in bash {" ".join(_PROGRAMS)}; do
  command -v $each >/dev/null || continue
  case $each in
    go) echo go $(go version 2>/dev/null);;
    {"|".join(_VERSIONED)}) echo $each $($each --version 2>/dev/null);;
    *) echo $each;;
  esac
done"""


@dataclass(frozen=True)
class Toolchain:
    system: str
    versions: Mapping[str, str]  # by program; empty where it is not known

    @classmethod
    def parse(cls, probed: str) -> "Toolchain":
        system, *lines = probed.split("\n")
        found = (line.partition(" ") for line in lines)
        return cls(system, {name: _first(r"(\d+\.\d+)", rest) for name, _, rest in found})

    def describe(self, replaced: Mapping[str, str]) -> str:
        """`replaced` has the versions that set-up puts first on PATH."""
        versions = {**replaced, **self.versions, **{name: each for name, each in replaced.items() if each}}
        programs = [f"{name} {versions[name]}".strip() for name in _PROGRAMS if name in versions]
        shell = "bash" if "bash" in versions else "sh, not bash"
        system = one_line(printable(_WORDY.sub("", self.system)), 60)
        return f"{system}. Shell: {shell}. Has: {', '.join(programs) or 'few'}."


chosen: dict[str, str] = {}  # the engine that each value of `worker.sandbox` came to
of_images: dict[str, Toolchain] = {}


def known(settings: WorkerSettings, image: str | None) -> Toolchain | None:
    engine = chosen.get(settings.sandbox, settings.sandbox)
    if engine == "docker":
        return of_images.get(image or settings.image)
    return None if engine == "auto" else of_host(PATH if engine == "bubblewrap" else os.environ.get("PATH", os.defpath))


async def learn(engine: Engine, image: str, folder: Path) -> None:
    """In an empty sandbox, because every repository with that image is told the answer."""
    with suppress(SandboxError):  # the command that comes next says what is wrong
        probed = await try_out(engine.name, lambda spec: engine.open(replace(spec, image=image)), folder, PROBE)
        of_images[image] = Toolchain.parse(probed)


@cache
def of_host(path: str) -> Toolchain:
    """It runs nothing, so it costs a ticket no time."""
    system = f"{platform.system()} {platform.machine()}"
    with suppress(OSError):
        system = f"{platform.freedesktop_os_release()['PRETTY_NAME']} {platform.machine()}"
    found = {name: Path(file).resolve() for name in ("bash", *_PROGRAMS) if (file := shutil.which(name, path=path))}
    # A link that leads out of /usr, as to /opt or a home folder, leads nowhere in bubblewrap.
    usable = {name: file for name, file in found.items() if path != PATH or str(file).startswith(SYSTEM)}
    return Toolchain(system, {name: _version(name, file) for name, file in usable.items()})


def _version(name: str, program: Path) -> str:
    if name not in _VERSION_FILES:
        return _first(r"[a-z-](\d+\.\d+|\d\d)$", program.name)
    file, pattern = _VERSION_FILES[name]
    try:
        return _first(pattern, (program.parent.parent / file).read_text("utf-8", "replace"))
    except OSError:
        return ""


def _first(pattern: str, text: str) -> str:
    return found[1][:12] if (found := re.search(pattern, text)) else ""

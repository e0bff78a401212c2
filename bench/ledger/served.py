"""`signalbox serve` and the other commands, on the generated ledger. Their config names nothing outside."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SIGNALBOX = str(Path(sys.executable).with_name("signalbox"))
_START_SECONDS = 120


def run_command(folder: Path, *arguments: str) -> tuple[float, str]:
    """Returns how long the whole process took, and what it printed."""
    began = time.perf_counter()
    command = [_SIGNALBOX, *arguments]
    done = subprocess.run(command, cwd=folder, env=_environment(folder), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"signalbox {' '.join(arguments)} failed: {done.stderr}")
    return time.perf_counter() - began, done.stdout


@contextmanager
def daemon(folder: Path) -> Iterator[str]:
    """Gives its address."""
    log = folder / "daemon.log"
    with log.open("w") as stream:
        process = subprocess.Popen([_SIGNALBOX, "serve"], cwd=folder, env=_environment(folder), stderr=stream)
    try:
        give_up = time.monotonic() + _START_SECONDS
        while not (lines := [line for line in log.read_text().split("\n")[:-1] if '"daemon.listening"' in line]):
            if process.poll() is not None or time.monotonic() > give_up:
                sys.exit(f"The daemon did not start: {log.read_text()}")
            time.sleep(0.1)
        yield json.loads(lines[0])["url"]
    finally:
        process.terminate()
        process.wait()


def _environment(folder: Path) -> dict[str, str]:
    return {"PATH": os.environ.get("PATH", ""), "HOME": str(folder), "SIGNALBOX_GITHUB_TOKEN": "placeholder"}

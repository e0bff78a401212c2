"""Proves that an engine works by running a command in it."""

import os
from collections.abc import Callable
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from adapters.text import one_line
from worker.files import SCRATCH
from worker.sandbox.base import Sandbox, SandboxError, SandboxSpec

_SECONDS = 30


async def try_out(name: str, open_sandbox: Callable[[SandboxSpec], Sandbox], data_dir: Path, query: str = ":") -> str:
    """Returns what the shell command `query` prints. Runs under `data_dir`, since the workspaces will be there."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="sandbox-trial-", dir=data_dir) as root:
        files, scratch = Path(root, "files"), Path(root, "scratch")
        files.mkdir()
        scratch.mkdir()
        sandbox = open_sandbox(SandboxSpec(f"trial-{token_hex(4)}", files, None, scratch, writable=False))
        try:
            result = await sandbox.run(f"sleep 0 && {{ {query}; }} >{SCRATCH}/answer", _SECONDS)
        finally:
            await sandbox.close()
        if result.exit_code != 0:
            cause = result.ended_by or one_line(result.output, 300) or f"exit code {result.exit_code}"
            raise SandboxError(
                f"{name} could not run a trial command ({cause}); it needs sh, sleep and the right to write in data_dir"
            )
        answer = scratch / "answer"
        if not answer.exists() or answer.stat().st_uid != os.getuid():
            raise SandboxError(
                f"{name} does not write to {data_dir} as this user; use an engine that sees that folder at that path"
            )
        return answer.read_text()

"""A process that runs one command in a sandbox, for a test to kill.

Arguments: settings, data_dir, root, seconds, and "background" if it is to run there.
"""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

from tests.support.harnesses.sandbox import CHILDREN
from worker.sandbox.base import SandboxSpec
from worker.sandbox.choose import choose_engine
from worker.settings import WorkerSettings


async def main(settings, data_dir, root, seconds, background=None):
    engine = await choose_engine(WorkerSettings.model_validate_json(settings), Path(data_dir))
    spec = SandboxSpec("T-9.1", Path(root, "files"), None, Path(root, "scratch"), writable=True)
    if background:
        engine, spec = await engine.network(spec), replace(spec, is_background=True)
    await engine.open(spec).run(f"{CHILDREN} sleep 300", float(seconds))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

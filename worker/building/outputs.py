"""Whether a set-up made anything from the sources, which would be out of date after an edit to them."""

import asyncio
import glob
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from posixpath import basename

from worker import files
from worker.files import FileRefused
from worker.workspace import Workspace

# What installing dependencies leaves. Anything else may have been made from the sources, whatever it is called.
_INSTALLED = re.compile(
    r"""(^|/)(
      node_modules | \.?venv | vendor | __pypackages__ | \.(yarn|pnp|npm|husky|tox|nox|eggs|bundle|pdm|python)[^/]*
    | __pycache__ | \.[^/]*cache | [^/]+\.(egg-info|dist-info|lockb?) | [^/]+-lock\.(json|yaml) | _?version\.py
    )(/|$)""",
    re.VERBOSE,
)


async def holds_build(built: Workspace, added: Sequence[str]) -> bool:
    """New files that are no dependencies, or a package of the checkout's that was installed as a copy."""
    if not all(map(_INSTALLED.search, added)):
        return True
    manifests = [path for path in await built.git.paths("ls-files", "-z") if basename(path) == "package.json"]

    def look() -> bool:
        records = [(built.files, path) for path in manifests]
        for root, folder in [*((built.files, path) for path in added), (built.scratch, ".local")]:
            found = root.glob(f"{glob.escape(folder)}/lib/python*/site-packages/*/direct_url.json")
            records += [(root, str(path.relative_to(root))) for path in found]
        return any(_names_a_copy(root, path) for root, path in records)

    return await asyncio.to_thread(look)


def _names_a_copy(root: Path, path: str) -> bool:
    """npm's manifests and pip's records both name a local package by a `file:` URL."""
    with suppress(FileRefused):
        text = files.read(root, path).replace(b" ", b"")
        return b'"injected":true' in text or (b'"file:' in text and b'"editable":true' not in text)
    return False

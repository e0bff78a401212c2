"""Finding conflict markers that a worker has left in."""

import re
from collections.abc import Sequence

from adapters.git import Git
from router.jobs.diffs import COMPARE

_ENDS = "^(<<<<<<<|>>>>>>>) "
_END = re.compile(_ENDS.encode(), re.MULTILINE)
# A row of equals signs can underline a heading too, so it counts only in a file that is known to be in conflict.
_ANY = re.compile(_ENDS.encode() + rb"|^=======\r?$", re.MULTILINE)


async def left_in(git: Git, start: str, commit: str, parents: Sequence[str], conflicts: Sequence[str]) -> str | None:
    """The first file with more markers than the parents' versions. A new file can hold them as an example."""
    edited = await git.paths(*COMPARE, "-z", "--name-only", "--diff-filter=M", f"-G{_ENDS}", start, commit)
    for path, pattern in (dict.fromkeys(edited, _END) | dict.fromkeys(conflicts, _ANY)).items():
        found, *inherited = [len(pattern.findall(await _content(git, each, path))) for each in (commit, *parents)]
        if found > sum(inherited):
            return path
    return None


async def _content(git: Git, commit: str, path: str) -> bytes:
    is_file = " blob " in (await git("ls-tree", commit, "--", path)).partition("\t")[0]
    return await git.raw("cat-file", "blob", f"{commit}:{path}") if is_file else b""

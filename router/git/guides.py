"""Finding the files that a commit's guides link to or import. They instruct workers too, and so are protected."""

import os
import posixpath
from itertools import accumulate

from adapters.git import Git
from adapters.text import decoded
from rules import guides

_LINK = "120000"
_MAX_HOPS = 60  # git follows 40 links, and a worker reads 20 imports


async def files_behind_guides(git: Git, commit: str) -> set[str]:
    """With those that are named and missing, since making one would instruct later workers."""
    entries = (line.partition("\t") for line in await git.paths("ls-tree", "-r", "-z", commit))
    blobs = {path: blob.split() for blob, _, path in entries if " blob " in blob}
    # Each is a guide's own path, against which its imports are resolved, and where its links have led so far.
    wanted = {(path, path) for path in blobs if guides.is_guide(path)}
    seen: set[tuple[str, str]] = set()
    found = set()
    for _ in range(_MAX_HOPS):
        seen |= wanted
        # A folder on the way can be a link too.
        reached = {
            (guide, path): next(filter(blobs.get, accumulate(path.split("/"), posixpath.join)), path)
            for guide, path in wanted
        }
        found |= {*reached.values()}
        contents = await git.blobs({blobs[file][2] for file in reached.values() if file in blobs})
        wanted = set()
        for (guide, path), file in reached.items():
            if file in blobs and blobs[file][0] == _LINK:
                target = os.fsdecode(contents[blobs[file][2]])
                wanted.add((guide, guides.beside(file, target + path.removeprefix(file))))
            elif path in blobs:
                wanted |= {(each, each) for each in guides.imported_by(guide, decoded(contents[blobs[path][2]]))}
        if not (wanted := wanted - seen):
            break
    return found

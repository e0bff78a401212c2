"""How the file tools take a path, and what they say of one that leads nowhere."""

import asyncio

from adapters.text import first_few
from worker.files import FileMissing
from worker.tools.base import ToolContext
from worker.workspace.nearest import nearest_paths
from worker.workspace.search.run import paths_in, prefix_of

PATH_ALIASES = "path: file_path file file_name target_file absolute_path"


async def missing(error: FileMissing, name: str, context: ToolContext) -> FileMissing:
    workspace = context.environment.workspace
    root, path = context.locate(name)
    near = await asyncio.to_thread(nearest_paths, await paths_in(workspace, root), path)
    near = [prefix_of(workspace, root) + each for each in near if each != path]  # git still lists a deleted file
    return FileMissing(f"{error} Did you mean: {first_few(near, len(near))}") if near else error

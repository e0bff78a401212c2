"""Works out a recipe from what a repository has written for other tools. It does no I/O."""

from dataclasses import replace

from worker.building.detection import node, workflows
from worker.building.detection.files import Files
from worker.building.detection.joining import joined, optional
from worker.building.recipe import Recipe

# Each has `reads(path)`, and `detect(files)` for all of its projects, in whichever folders they are.
_ECOSYSTEMS = {"Node": node}


def reads(path: str) -> bool:
    """Whether `detect` may want this file's content."""
    return workflows.reads(path) or any(ecosystem.reads(path) for ecosystem in _ECOSYSTEMS.values())


def detect(files: Files) -> Recipe:
    found = {name: recipe for name, ecosystem in _ECOSYSTEMS.items() if (recipe := ecosystem.detect(files))}
    if len(found) > 1:
        found = {name: replace(each, setup=optional(each.setup, f"The {name} code")) for name, each in found.items()}
    return replace(joined(list(found.values())), problems=tuple(files.problems.values()))

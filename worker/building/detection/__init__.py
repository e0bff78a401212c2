"""Works out a recipe from what a repository has written for other tools. It does no I/O."""

from worker.building.detection.files import Files
from worker.building.recipe import Recipe


def reads(path: str) -> bool:
    """Whether `detect` may want this file's content."""
    return False


def detect(files: Files) -> Recipe:
    return Recipe(problems=tuple(files.problems.values()))

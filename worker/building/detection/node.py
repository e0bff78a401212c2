"""Node projects."""

from worker.building.detection.files import Files
from worker.building.recipe import Recipe


def reads(path: str) -> bool:
    return False


def detect(files: Files) -> Recipe | None:
    return None

"""Chooses the extras, groups and requirements files that a project's tests need."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from worker.building.detection.files import Files, items, string, table
from worker.building.detection.python.manifest import Manifest
from worker.building.detection.python.tasks import OTHER_PURPOSE
from worker.building.detection.python.usage import ALL, DEFAULT, Usage

_FOR_TESTS = re.compile(r"(unit-?)?test(s|ing)?|pytest")
_FOR_DEVELOPERS = re.compile(r"dev(el|elop|elopment)?|local")
_REQUIREMENTS = re.compile(r"(?:(\w+)[-_/])?requirements(?:[-_./](\w+))?\.txt")


@dataclass(frozen=True)
class Needs:
    manifest: Manifest
    extras: tuple[str, ...]
    groups: tuple[str, ...]
    requirements: tuple[str, ...]  # from the top of the repository


def choose(files: Files, manifest: Manifest, usage: Usage) -> Needs:
    """What its CI names, and what is named for tests. If there is neither, what is named for developers."""
    known_groups = tuple(each for each in dict.fromkeys((*manifest.groups, *manifest.own_groups)) if each != "main")
    refused = {*map(canonicalize_name, usage.refused), *_conflicting(files, manifest)}
    # Only running setup.py would list its extras.
    unlisted = [each for each in usage.extras if each != ALL] if manifest.path("setup.py") in manifest.paths else []
    extras = _named((*manifest.extras, *unlisted), usage.extras, refused)
    groups = _named(known_groups, usage.groups, refused)
    usual = usual_requirements(files, manifest.folder)
    requirements = [*usage.requirements] or [path for path, kind in usual.items() if _FOR_TESTS.fullmatch(kind)]

    is_bare = not (groups or requirements or usage.packages or any(map(_FOR_TESTS.fullmatch, extras)))
    if is_bare or DEFAULT in usage.groups or not usage.tests:
        wanted = (each for each in known_groups if each in manifest.default_groups or _FOR_DEVELOPERS.fullmatch(each))
        groups += _named(known_groups, [each for each in wanted if not OTHER_PURPOSE.search(each)], refused)
    if is_bare and not groups:
        extras += filter(_FOR_DEVELOPERS.fullmatch, manifest.extras)
        requirements += [path for path, kind in usual.items() if _FOR_DEVELOPERS.fullmatch(kind)][:1]
    declares_its_own = manifest.has_dependencies or "main" in manifest.own_groups
    if not usage.requirements and (not (manifest.is_package or declares_its_own) or (is_bare and not groups + extras)):
        requirements[:0] = [path for path, kind in usual.items() if kind in ("", "base", "common")]
    return Needs(manifest, *(tuple(dict.fromkeys(each)) for each in (extras, groups, requirements)))


def _named(known: Iterable[str], named: list[str], refused: set[str]) -> list[str]:
    wanted = set(map(canonicalize_name, named))
    return [
        each
        for each in known
        if _FOR_TESTS.fullmatch(name := canonicalize_name(each))
        or (name not in refused and (name in wanted or ALL in named) and not OTHER_PURPOSE.search(name))
    ]


def _conflicting(files: Files, manifest: Manifest) -> list[str]:
    """All but the first of each set of extras or groups that uv is told cannot be installed together."""
    sets = items(table(files.toml(manifest.path("pyproject.toml")), "tool", "uv").get("conflicts"))
    later = (table(each) for conflict in sets for each in items(conflict)[1:])
    return [canonicalize_name(string(each.get("extra") or each.get("group"))) for each in later]


def usual_requirements(files: Files, folder: str) -> dict[str, str]:
    """Each file's path, and the word beside "requirements" in it."""
    prefix = f"{folder}/" if folder else ""
    inside = (path for path in files.paths if path.endswith(".txt") and path.startswith(prefix))
    found = ((path, _REQUIREMENTS.fullmatch(path.removeprefix(prefix))) for path in sorted(inside))
    return {path: name[1] or name[2] or "" for path, name in found if name}

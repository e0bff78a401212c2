"""Chooses the extras, groups and requirements files that a project's tests need."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from worker.setup.detection.files import Files, items, string, table
from worker.setup.detection.python.ci_usage import ALL, DEFAULT, CiUsage
from worker.setup.detection.python.manifest import Manifest
from worker.setup.detection.python.task_runners import OTHER_PURPOSE

_FOR_TESTS = re.compile(r"(unit-?)?test(s|ing)?|pytest")
_FOR_DEVELOPERS = re.compile(r"dev(el|elop|elopment)?|local")
_REQUIREMENTS = re.compile(r"(?:(\w+)[-_/])?requirements(?:[-_./](\w+))?\.txt")


@dataclass(frozen=True)
class Needs:
    manifest: Manifest
    extras: tuple[str, ...]
    groups: tuple[str, ...]
    requirements: tuple[str, ...]  # from the top of the repository


def choose(files: Files, manifest: Manifest, usage: CiUsage) -> Needs:
    """What its CI names, and what is named for tests. If there is neither, what is named for developers."""
    known_groups = tuple(each for each in dict.fromkeys((*manifest.groups, *manifest.own_groups)) if each != "main")
    refused = {*map(canonicalize_name, usage.refused), *_conflicting(files, manifest)}
    has_setup_py = manifest.path("setup.py") in manifest.paths
    unlisted = [each for each in usage.extras if has_setup_py and each != ALL]  # only running it would list its extras
    extras = _named((*manifest.extras, *unlisted), usage.extras, refused)
    groups = _named(known_groups, usage.groups, refused)
    usual = usual_requirements(files, manifest.folder)
    requirements = [*usage.requirements] or [path for path, kind in usual.items() if _FOR_TESTS.fullmatch(kind)]

    is_unsaid = not (groups or requirements or any(map(_FOR_TESTS.fullmatch, extras)))
    if is_unsaid or DEFAULT in usage.groups or not usage.tests:
        wanted = [each for each in known_groups if each in manifest.default_groups or _FOR_DEVELOPERS.fullmatch(each)]
        groups += _named(known_groups, wanted, refused)
    is_bare = is_unsaid and not groups and not (usage.packages and usage.tests)
    if is_bare:
        extras += filter(_FOR_DEVELOPERS.fullmatch, manifest.extras)
        requirements += [path for path, kind in usual.items() if _FOR_DEVELOPERS.fullmatch(kind)][:1]
    lists_its_own = manifest.has_dependencies or "main" in manifest.own_groups or has_setup_py
    if not (lists_its_own or (manifest.is_package and usage.tests)) or (is_bare and not extras):
        requirements[:0] = [path for path, kind in usual.items() if kind in ("", "base", "common")][:1]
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
    """Of each set that uv is told cannot be installed together, all but one. A group wins over an extra."""
    sets = items(table(files.toml(manifest.path("pyproject.toml")), "tool", "uv").get("conflicts"))
    later = (each for one in sets for each in sorted(map(table, items(one)), key=lambda each: "extra" in each)[1:])
    return [canonicalize_name(string(each.get("extra") or each.get("group"))) for each in later]


def usual_requirements(files: Files, folder: str) -> dict[str, str]:
    """Each file's path, and the word beside "requirements" in it."""
    prefix = f"{folder}/" if folder else ""
    inside = (path for path in files.paths if path.endswith(".txt") and path.startswith(prefix))
    found = ((path, _REQUIREMENTS.fullmatch(path.removeprefix(prefix))) for path in sorted(inside))
    return {path: name[1] or name[2] or "" for path, name in found if name}

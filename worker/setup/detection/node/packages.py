"""A package.json, and the other packages of its workspace."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from worker.setup.detection.files import Files, string, strings, table
from worker.setup.detection.projects import within

_MAX_DEPTH = 5
# Wider than a project's folder may be: a workspace often keeps its tests, or its tools, in a package of their own.
_NO_MEMBER = re.compile(
    r"\..*|__.*|docs?|documentation|website|www|node_modules|(.*[-_])?e2e([-_].*)?|bench(marks?)?"
    r"|(.*[-_])?(example|sample|demo|fixture|template|playground)s?",
    re.IGNORECASE,
)


class Package:
    def __init__(self, files: Files, folder: str) -> None:
        self.files = files
        self.folder = folder
        self.manifest = files.json(self.path("package.json"))
        self.name = string(self.manifest.get("name"))
        scripts = table(self.manifest, "scripts").items()
        self.scripts = {name: text for name, text in scripts if string(text).strip() and _is_text(name + text)}
        self.dependencies = table(self.manifest, "dependencies") | table(self.manifest, "devDependencies")

    def path(self, name: str) -> str:
        return posixpath.join(self.folder, name)

    def has(self, name: str) -> bool:
        return self.path(name) in self.files.paths

    def tracks(self, name: str) -> bool:
        """Whether the commit has a file or folder of this name, with any ending."""
        start = posixpath.normpath(self.path(name))
        return start in self.files.paths or any(path.startswith(start) for path in self.files.paths)

    @cached_property
    def is_compiled(self) -> bool:
        """Whether importing it needs a file that the commit lacks."""
        entries = _leaves([self.manifest.get(key) for key in ("main", "module", "exports", "bin")])
        return not all(map(self.tracks, {entry.partition("*")[0] for entry in entries}))

    @cached_property
    def members(self) -> list["Package"]:
        """The packages of its workspace, each after those that it depends on."""
        declared = self.manifest.get("workspaces")
        patterns = (
            strings(self.files.yaml(self.path("pnpm-workspace.yaml")).get("packages"))
            or strings(declared)
            or strings(table(declared).get("packages"))
            or strings(self.files.json(self.path("lerna.json")).get("packages"))
        )
        folders = [
            folder
            for folder, name in map(posixpath.split, sorted(self.files.paths if patterns else ()))
            if name == "package.json" and folder != self.folder and within(self.folder, folder)
            if may_be_member(folder) and matches(patterns, self.relative(folder))
        ]
        return _in_build_order([Package(self.files, folder) for folder in folders])

    def relative(self, folder: str) -> str:
        return folder.removeprefix(self.folder).lstrip("/")

    def uses(self, other: "Package") -> bool:
        return other.name in self.dependencies or other.name in table(self.manifest, "peerDependencies")


def may_be_member(folder: str) -> bool:
    parts = folder.split("/")
    return len(parts) <= _MAX_DEPTH and not any(map(_NO_MEMBER.fullmatch, parts))


def matches(patterns: Iterable[str], *names: str) -> bool:
    """Whether a pattern matches one of the names, and none that starts with `!` does."""
    found = [each for each in patterns if any(_fits(each.removeprefix("!"), name) for name in names)]
    return bool(found) and not any(each.startswith("!") for each in found)


def _is_text(text: str) -> bool:
    """JSON can hold characters that no command line can."""
    return not re.search("[\0\ud800-\udfff]", text)


def _fits(pattern: str, name: str) -> bool:
    pattern = posixpath.normpath(pattern)
    if choice := re.fullmatch(r"([^{]*)\{([^{}]*)\}([^{]*)", pattern):
        return any(_fits(choice[1] + each + choice[3], name) for each in choice[2].split(","))
    if "**" in pattern:
        return fnmatchcase(name, pattern.replace("**/", "*"))
    return fnmatchcase(name, pattern) and ("/" not in pattern or name.count("/") == pattern.count("/"))


def _leaves(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


def _in_build_order(packages: list[Package]) -> list[Package]:
    graph = {each: [other for other in packages if other is not each and each.uses(other)] for each in packages}
    with suppress(CycleError):
        return list(TopologicalSorter(graph).static_order())
    # Cycles mostly run through devDependencies, which a build can do without.
    for each, others in graph.items():
        graph[each] = [other for other in others if other.name not in table(each.manifest, "devDependencies")]
    with suppress(CycleError):
        return list(TopologicalSorter(graph).static_order())
    return packages

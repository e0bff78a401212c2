"""Which Node a project is developed on."""

import re
from collections.abc import Iterator, Sequence

import nodesemver

from worker.setup.detection.files import items, string, strings, table
from worker.setup.detection.node.packages import Package
from worker.setup.detection.workflows import Job

_MISE_FILES = ("mise.toml", ".mise.toml")
FILES = (".nvmrc", ".node-version", ".tool-versions", *_MISE_FILES)

_OLDEST = 20  # that current test runners and package managers start on
_CURRENT = (22, 24)  # the long-term releases that current tools are made for
_ALIAS = re.compile(r"lts(/.+)?|latest|current|node|stable", re.IGNORECASE)
_ENGINES = re.compile(r"""engines"?: \{\s*"?node"?: ['"]?([^'",}\n]+)""")  # in npm's and pnpm's lock files


def is_range(text: str) -> bool:
    """Whether this is a version, or a range of them, as npm writes it."""
    return bool(re.fullmatch(r"(?=.*\d)[\w .*^~<>=|-]{1,100}", text, re.ASCII) and nodesemver.valid_range(text, True))


def pinned(package: Package, tool: str) -> tuple[str, str]:
    """The version that a version manager is told to use, and the file that says so."""
    for version, path in _pins(package, tool):
        version = version.strip().removeprefix("v")
        if is_range(version) or (tool == "node" and re.fullmatch(r"lts/[a-z]+", version)):
            return version, path
    return "", ""


def node_range(package: Package, jobs: Sequence[Job], lock_file: str, manager: str) -> tuple[str, str]:
    """And the file that it came from. `jobs` are those that run the tests, and `manager` is as in `Recipe.tools`."""
    if (pin := pinned(package, "node"))[0]:
        return pin
    manifest = package.path("package.json")
    engines = string(table(package.manifest, "engines").get("node")).strip()
    needs = [engines] if is_range(engines) else []
    if re.match(r"pnpm@\D*1[1-9]", manager):
        needs.append(">=22.13")
    usable = [major for major in range(4, 40) if _allowed(major, needs)]
    if not usable:  # it names one release
        return engines, manifest
    tested = {major: job.path for job in jobs for major in _tested(package, job) if major in usable}
    # With no lock file, an old project gets new dependencies, which an old Node cannot run.
    if tested and (lock_file or max(tested) >= _OLDEST):
        # The oldest version in a matrix is often there for users, and too old for the project's own tools.
        newest = max(tested, key=lambda major: (major % 2 == 0 and major >= _OLDEST, major))
        chosen = [major for major in _CURRENT if major in tested] or [newest]
        return _range(chosen, needs), tested[chosen[0]]
    lock = package.files.text(package.path(lock_file))
    for_tools = [each for each in set(_ENGINES.findall(lock)) if is_range(each) and _allowed(_CURRENT[-1], [each])]
    types = re.match(r"\D*(\d\d)\b", string(package.dependencies.get("@types/node")))
    if _allowed(_OLDEST, [*needs, *for_tools]) and not (types and int(types[1]) > _OLDEST):
        return _range([major for major in (_OLDEST, *_CURRENT) if major in usable], needs), manifest
    nearest = min(usable, key=lambda major: abs(major - _CURRENT[-1]))
    return _range([major for major in _CURRENT if major in usable] or [nearest], needs), manifest


def _pins(package: Package, tool: str) -> Iterator[tuple[str, str]]:
    files = package.files
    for prefix in dict.fromkeys((package.path(""), "")):
        for name in (".nvmrc", ".node-version") if tool == "node" else ():
            yield re.sub(r"#.*", "", files.text(prefix + name)).lower(), prefix + name
        line = re.search(rf"^{tool}(?:js)?[ \t]+(\S+)", files.text(path := f"{prefix}.tool-versions"), re.MULTILINE)
        yield line[1] if line else "", path
        for name in _MISE_FILES:
            value = table(files.toml(prefix + name), "tools").get(tool)
            yield next(iter(strings(value)), string(table(value).get("version"))), prefix + name
    yield string(table(package.manifest, "volta").get(tool)), package.path("package.json")
    runtimes = table(package.manifest, "devEngines").get("runtime")
    for runtime in map(table, items(runtimes) or [runtimes]):
        if runtime.get("name") == tool:
            yield string(runtime.get("version")), package.path("package.json")


def _tested(package: Package, job: Job) -> Iterator[int]:
    matrix = table(package.files.yaml(job.path), "jobs", job.name, "strategy", "matrix")
    entries = [matrix, *map(table, items(matrix.get("include")))]
    versions = [each for entry in entries for key in entry if "node" in key.lower() for each in strings(entry[key])]
    versions += [step.inputs.get("node-version", "") for step in job.steps]
    for version in versions:
        if _ALIAS.fullmatch(version):
            yield _CURRENT[-1]
        elif major := re.match(r"[v^~]?(\d\d?)\b", version):
            yield int(major[1])


def _allowed(major: int, ranges: Sequence[str]) -> bool:
    """Whether the last release of this major version is in all of them."""
    return all(nodesemver.satisfies(f"{major}.999.0", each, True) for each in ranges)


def _range(majors: Sequence[int], needs: Sequence[str]) -> str:
    """A sandbox's own Node may be an early release of its major version, so a minimum within one is kept."""
    minimums = [(int(major), int(minor)) for major, minor in re.findall(r"(?<![\d.<])(\d+)\.(\d+)", " ".join(needs))]
    firsts = [max([(major, 0), *(each for each in minimums if each[0] == major)]) for major in majors]
    return " || ".join(f"^{major}.{minor}" if minor else str(major) for major, minor in firsts)

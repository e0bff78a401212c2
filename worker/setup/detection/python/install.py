"""The commands that fill a Python project's `.venv`.

uv installs everything. A lock file is exported by its own tool as names, versions and hashes, so that it works behind a
mirror, where the URLs in it cannot be reached.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from worker.setup.detection import projects
from worker.setup.detection.files import Files
from worker.setup.detection.joining import optional
from worker.setup.detection.projects import run_in
from worker.setup.detection.python.extras import Needs
from worker.setup.recipe import Step

_INSTALL = "uv pip install"
# The project's uv settings may name an index or a version of uv that is not to be had.
_PLAIN_INSTALL = "uv pip install --no-config"
_LOCKED, _LISTED = ".venv/locked.txt", ".venv/listed.txt"
_POETRY = "uvx --with poetry-plugin-export poetry"
# With no lock file, the versions of the commit's day are those that its tests passed with. Much older ones may not
# run on the sandbox's Python.
_COMMIT_DAY = "day=$(git log -1 --format=%cs --since=18.months | grep .)"
_IF_MIRRORED = '[ -z "$UV_DEFAULT_INDEX" ] ||'


@dataclass(frozen=True)
class LockTool:
    lock_file: str
    sign: str  # in the manifest, where there is no lock file
    export: str  # to standard output
    extra: str
    group: str
    verify: str = ""  # that the lock file is in step with the manifest, where exporting does not
    lock: str = ""  # for dependencies that uv cannot read from the manifest
    update: str = ""  # brings the lock file in step, for a worker that has edited the manifest


_UV = LockTool(
    "uv.lock", "", "uv export --frozen --all-packages --no-default-groups", "--extra {}", "--group {}", update="uv lock"
)
_LOCK_TOOLS = (
    _UV,
    LockTool(
        "poetry.lock",
        "[tool.poetry",
        f"{_POETRY} export --without-urls",
        "--extras {}",
        "--with {}",
        lock=f'{{ {_IF_MIRRORED} {_POETRY} source add mirror "$UV_DEFAULT_INDEX"; }} && {_POETRY} lock',
        update=f"{_POETRY} lock",
    ),
    LockTool(
        "pdm.lock",
        "",
        "uvx pdm export -G default",
        "-G {}",
        "-G {}",
        "uvx pdm lock --check",
        update="uvx pdm lock --update-reuse",
    ),
    LockTool(
        "Pipfile.lock",
        "packages]",
        "uvx pipenv requirements --hash --exclude-index",
        "",
        "--{}",
        "uvx pipenv verify",
        f'{{ {_IF_MIRRORED} export PIPENV_PYPI_MIRROR="$UV_DEFAULT_INDEX"; }} && uvx pipenv lock',
    ),
)


def lock_file(files: Files, folder: str) -> str:
    return next((path for each in _LOCK_TOOLS if (path := posixpath.join(folder, each.lock_file)) in files.paths), "")


def environment(folder: str, python: str) -> Step:
    """`python` is the versions that the project names, if it does."""
    create = run_in(folder, "uv venv --quiet --seed --allow-existing --no-config --no-project --python")
    if not python:
        return Step(f"{create} python3")
    note = f"The project names Python {python}, which the sandbox lacks, so the sandbox's own Python is used."
    return Step(f"{create} {shlex.quote(python)}", (Step(f"{create} python3"),), note)


def makes_environment(step: Step) -> bool:
    return "uv venv " in step.command


def dependencies(files: Files, workspace: Sequence[Needs]) -> tuple[Step, ...]:
    """Locked, or else unlocked, or else part by part. After the project, `workspace` has its members."""
    root = workspace[0].manifest
    lock, written = lock_file(files, root.folder), "".join(map(files.text, root.paths))
    lock_tools = [each for each in _LOCK_TOOLS if root.path(each.lock_file) == lock]
    lock_tool = [*lock_tools, *(each for each in _LOCK_TOOLS if each.sign and each.sign in written), _UV][0]
    arguments = _joined(part for each in workspace for part in _parts(each, root.folder))
    locked = _locked(lock_tool, workspace, arguments)
    if lock_tool.lock and {"main", *workspace[0].groups} & root.own_groups.keys():
        unlocked = f"{lock_tool.lock} && {locked}" + ("" if lock else f" && rm {lock_tool.lock_file}")
    elif in_pdm := [
        ("tool", "pdm", "dev-dependencies", each) for each in workspace[0].groups if each in root.own_groups
    ]:
        unlocked = f"{_listing('pyproject.toml', *in_pdm)} > {_LISTED} && {_INSTALL} -r {_LISTED} {arguments}"
    elif arguments:
        unlocked = f"{_INSTALL} {arguments}"
    else:
        return ()
    apart = tuple(step for each in workspace for step in _part_by_part(each, root.folder))
    note = "The Python dependencies could not be installed together, so they were installed part by part."
    step = Step(run_in(root.folder, unlocked), apart, note)
    if not lock and unlocked.startswith(_INSTALL):
        return (Step(run_in(root.folder, f'{_COMMIT_DAY} && {unlocked} --exclude-newer "$day"'), (step,)),)
    note = f"{lock} is out of date or could not be installed, so Python dependencies were installed unlocked."
    update = [Step(run_in(root.folder, f"{lock_tool.update} || true"))] if lock_tool.update else []
    return (Step(run_in(root.folder, locked), (_most_of(root.folder, _LOCKED), step, *update), note) if lock else step,)


def packages(folder: str, requirements: Sequence[str]) -> tuple[Step, ...]:
    """Those that are asked for by name. What is installed already stays, unless they rule it out."""
    quoted = shlex.join(requirements)
    apart = (_each_of(folder, f"printf '%s\\n' {quoted}", ", ".join(requirements)),) if len(requirements) > 1 else ()
    return (Step(run_in(folder, f"{_PLAIN_INSTALL} {quoted}"), apart),) if requirements else ()


def still_editable(folder: str) -> Step:
    """A package that depends on the project may bring in a released copy, and the checks would then test that."""
    again = optional([Step(run_in(folder, f"{_PLAIN_INSTALL} --no-deps -e ."))], "The project's own package")
    return Step(run_in(folder, 'uv pip list --no-config --editable | grep -qF "$PWD"'), again)


def _locked(lock_tool: LockTool, workspace: Sequence[Needs], arguments: str) -> str:
    needs, root = workspace[0], workspace[0].manifest
    chosen = [lock_tool.extra.format(name) for each in workspace for name in each.extras]
    chosen += [lock_tool.group.format(name) for each in workspace for name in each.groups]
    commands = [f"{_joined([lock_tool.export, *dict.fromkeys(chosen)])} > {_LOCKED}"]
    commands.append(f"{_PLAIN_INSTALL} --no-deps -r {_LOCKED}")
    commands += filter(None, [lock_tool.verify])
    if "main" in root.own_groups and root.python:  # or Poetry would export only lines for another Python
        commands.insert(0, f"uv python find --no-project {shlex.quote(root.python)}")
    if lock_tool is _UV:  # with no network, this fails if the manifest asks for more than the lock file has
        is_all_locked = not any(each.requirements for each in workspace)
        commands.append(f"{_INSTALL} {'--offline ' * is_all_locked}{arguments}")
    elif rest := _joined(["-e ." * root.is_package, *_requirements(needs, root.folder)]):
        commands.append(f"{_INSTALL} {rest}")
    return " && ".join(commands)


def _parts(needs: Needs, top: str) -> list[str]:
    """Arguments for `uv pip install`. They name no dependency, so one that the worker adds is installed too."""
    return [*filter(None, [_project(needs, top)]), *_groups(needs, top).values(), *_requirements(needs, top)]


def _project(needs: Needs, top: str) -> str:
    if needs.manifest.is_package:
        extras = f"[{','.join(needs.extras)}]" if needs.extras else ""
        return f"-e {shlex.quote(_relative(needs.manifest.folder, top) + extras)}"
    extras = _joined(f"--extra {each}" for each in needs.extras)
    return _joined([f"-r {_pyproject(needs, top)}", extras]) if needs.manifest.has_dependencies else ""


def _groups(needs: Needs, top: str) -> dict[str, str]:
    prefix = "" if needs.manifest.folder == top else f"{_pyproject(needs, top)}:"
    return {each: f"--group {prefix}{each}" for each in needs.groups if each in needs.manifest.groups}


def _requirements(needs: Needs, top: str) -> list[str]:
    return [f"-r {shlex.quote(_relative(path, top))}" for path in needs.requirements]


def _part_by_part(needs: Needs, top: str) -> Iterator[Step]:
    """One dependency that cannot be built here, such as a database's driver, should not cost every test."""
    manifest = needs.manifest
    for path, argument in zip(needs.requirements, _requirements(needs, top), strict=True):
        names = f"grep -oE '^[A-Za-z0-9][][A-Za-z0-9._,-]*([[:space:]<>=!~;]|$)' {argument[3:]} | tr -d ' \\r\\t<>=!~;'"
        note = f"{path} could not be installed as it is, so some of its packages have other versions."
        yield Step(
            run_in(top, f"{_PLAIN_INSTALL} {argument}"), (_most_of(top, argument[3:]), _each_of(top, names, path)), note
        )
    own = [package for name in ("main", *needs.groups) for package in manifest.own_groups.get(name, ())]
    yield from optional(packages(top, own), "A Python dependency")
    for name, argument in _groups(needs, top).items():
        yield from optional([Step(run_in(top, f"{_PLAIN_INSTALL} {argument}"))], f"The dependency group {name}")
    if project := _project(needs, top):  # last, so that nothing replaces the editable install
        note = "The project could not be installed as it asks to be, so its Python version was not checked."
        yield Step(run_in(top, f"{_PLAIN_INSTALL} {project}"), tuple(_forced(needs, top)), note)


def _forced(needs: Needs, top: str) -> Iterator[Step]:
    """uv refuses a project that asks for another Python, where pip can be told to go on."""
    manifest = needs.manifest
    if manifest.has_dependencies:
        pyproject, path = _pyproject(needs, top), manifest.path("pyproject.toml")
        command = _joined([f"{_PLAIN_INSTALL} -r {pyproject}", *(f"--extra {each}" for each in needs.extras)])
        alone = _each_of(top, _listing(pyproject, ("project", "dependencies")), f"the dependencies in {path}")
        # By its name alone, one that has a source of its own would be a stranger's package.
        yield Step(run_in(top, command), () if manifest.has_sources else (alone,), "Extras were left out.")
    if manifest.is_package:
        force = ".venv/bin/python -m pip install --ignore-requires-python"
        folder = shlex.quote(_relative(manifest.folder, top))
        if manifest.has_dependencies or manifest.own_groups:
            # Many applications were never meant to be installed, and their tests find them in the current folder.
            yield from optional([Step(run_in(top, f"{force} --no-deps -e {folder}"))], "The project's own package")
        else:
            yield Step(run_in(top, f"{force} -e {folder}"))


def _listing(pyproject: str, *keys: tuple[str, ...]) -> str:
    """A command that prints the items of these lists."""
    lists = ", ".join("*toml" + "".join(f'["{key}"]' for key in each) for each in keys)
    program = f'import sys, tomllib; toml = tomllib.load(sys.stdin.buffer); print({lists}, sep="\\n")'
    return f"python3 -c {shlex.quote(program)} < {pyproject}"


def _most_of(folder: str, file: str) -> Step:
    """Installs each pinned version that can be had. Later installs keep them, so one bad pin does not free the rest."""
    one = f'echo "$line" | {_PLAIN_INSTALL} --quiet --no-deps -r -'
    # Without -r, `read` joins a requirement to the lines of its hashes.
    return Step(run_in(folder, f"while read line; do case $line in [A-Za-z0-9]*) {one};; esac; done < {file} || true"))


def _each_of(folder: str, listing: str, what: str) -> Step:
    command = f"{listing} | grep . | tr '\\n' '\\0' | xargs -r -0 -n 1 {_PLAIN_INSTALL}"
    return Step(run_in(folder, command), (Step("true"),), f"Some of {what} could not be installed.")


def _pyproject(needs: Needs, top: str) -> str:
    return shlex.quote(_relative(needs.manifest.path("pyproject.toml"), top))


def _relative(path: str, top: str) -> str:
    """In a form that cannot be taken for an option or a package's name."""
    relative = projects.relative(path, top)
    return relative if re.fullmatch(r"\.|\w.*\.(txt|toml)", relative) else f"./{relative}"


def _joined(parts: Iterable[str]) -> str:
    return " ".join(filter(None, parts))

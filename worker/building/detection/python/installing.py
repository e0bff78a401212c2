"""The commands that fill a Python project's `.venv`.

uv installs everything. A lock file is exported by its own tool as names and versions, so that it works behind a
mirror, where the URLs in it cannot be reached.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from worker.building.detection.files import Files
from worker.building.detection.folders import run_in
from worker.building.detection.python.needs import Needs
from worker.building.recipe import Step

_INSTALL = "uv pip install"
# The project's uv settings may name an index or a version of uv that is not to be had.
_PLAIN_INSTALL = "uv pip install --no-config"
_LOCKED = ".venv/locked.txt"
_POETRY, _PDM, _PIPENV = "uv tool run --with poetry-plugin-export poetry", "uv tool run pdm", "uv tool run pipenv"
_IF_MIRRORED = '[ -z "$UV_DEFAULT_INDEX" ] ||'


@dataclass(frozen=True)
class Locker:
    lock_file: str
    sign: str  # in its manifest, where there is no lock file
    export: str  # to standard output
    extra: str
    group: str
    lock: str = ""  # for dependencies that uv cannot read from the manifest


LOCKERS = (
    Locker("uv.lock", "", "uv export --frozen --all-packages --no-default-groups", "--extra {}", "--group {}"),
    Locker(
        "poetry.lock",
        "[tool.poetry",
        f"{_POETRY} export --without-hashes --without-urls",
        "--extras {}",
        "--with {}",
        f'{{ {_IF_MIRRORED} {_POETRY} source add mirror "$UV_DEFAULT_INDEX"; }} && {_POETRY} lock',
    ),
    Locker(
        "pdm.lock",
        "[tool.pdm",
        f"{_PDM} lock --check && {_PDM} export --no-hashes -G default",
        "-G {}",
        "-G {}",
        f'{{ {_IF_MIRRORED} export PDM_PYPI_URL="$UV_DEFAULT_INDEX"; }} && {_PDM} lock -G :all --update-reuse',
    ),
    Locker(
        "Pipfile.lock",
        "packages]",
        f"{_PIPENV} verify && {_PIPENV} requirements --exclude-index",
        "",
        "--{}",
        f'{{ {_IF_MIRRORED} export PIPENV_PYPI_MIRROR="$UV_DEFAULT_INDEX"; }} && '
        f"{_PIPENV} lock --python .venv/bin/python",
    ),
)


def lock_file(files: Files, folder: str) -> str:
    return next((path for each in LOCKERS if (path := posixpath.join(folder, each.lock_file)) in files.paths), "")


def environment(folder: str, python: str) -> Step:
    """`python` is the versions that the project names, if it does."""
    create = "uv venv --quiet --seed --allow-existing"
    own = run_in(folder, f"{create} --no-config --no-project --python python3")
    if not python:
        return Step(own)
    note = f"The project names Python {python}, which the sandbox lacks, so the sandbox's own Python is used."
    return Step(run_in(folder, f"{create} --no-project --python {shlex.quote(python)}"), (Step(own),), note)


def dependencies(files: Files, workspace: Sequence[Needs]) -> tuple[Step, ...]:
    """The first of `workspace` is the project itself, and any others are its members."""
    root = workspace[0].manifest
    arguments = _joined(part for each in workspace for part in _parts(each, root.folder))
    lock = lock_file(files, root.folder)
    written = "".join(files.text(path) for path in root.paths)
    locker = next((each for each in LOCKERS if root.path(each.lock_file) == lock), None) or next(
        (each for each in LOCKERS if each.sign and each.sign in written), None
    )
    needs_locker = locker and locker.lock and {"main", *workspace[0].groups} & root.own_groups.keys()
    if not arguments and not needs_locker:
        return ()

    install = f"{_INSTALL} {arguments}"
    if locker:
        extras = dict.fromkeys(locker.extra.format(shlex.quote(name)) for each in workspace for name in each.extras)
        groups = dict.fromkeys(locker.group.format(shlex.quote(name)) for each in workspace for name in each.groups)
        export = f"{_joined([locker.export, *extras, *groups])} > {_LOCKED} && {_PLAIN_INSTALL} --no-deps -r {_LOCKED}"
        if "main" in root.own_groups and root.python:  # or every line of the export would be for another Python
            export = f"uv python find --no-project {shlex.quote(root.python)} && {export}"
        if not locker.lock:
            # This adds nothing unless the manifest asks for more than the lock file has, and then it fails.
            locked = (
                f"{export} && {_INSTALL} --offline {arguments}"
                if not workspace[0].requirements
                else f"{export} && {install}"
            )
        else:
            rest = _joined([*(["-e ."] if root.is_package else []), *_requirements(workspace[0], root.folder)])
            locked = f"{export} && {_INSTALL} {rest}" if rest else export
        if needs_locker:
            install = f"{locker.lock} && {locked}"

    apart = tuple(step for each in workspace for step in _one_by_one(each, root.folder))
    step = Step(
        run_in(root.folder, install),
        apart,
        "The Python dependencies could not be installed together, so each part was installed alone.",
    )
    if lock:
        note = f"{lock} is out of date or could not be installed, so Python dependencies were installed unlocked."
        step = Step(run_in(root.folder, locked), (step,), note)
    return (step,)


def packages(folder: str, requirements: Sequence[str]) -> tuple[Step, ...]:
    """Those that CI installs by name. What is installed already stays, unless they rule it out."""
    if not requirements:
        return ()
    quoted = " ".join(map(shlex.quote, requirements))
    return (
        Step(run_in(folder, f"{_PLAIN_INSTALL} {quoted}"), (_each_of(folder, f"printf '%s\\n' {quoted}", quoted),)),
    )


def _parts(needs: Needs, top: str) -> list[str]:
    """Arguments for `uv pip install`, which reads them from the manifest as it is at that time."""
    manifest = needs.manifest
    folder = _relative(manifest.folder, top)
    pyproject = shlex.quote(_relative(manifest.path("pyproject.toml"), top))
    parts = []
    if manifest.is_package:
        parts.append(f"-e {shlex.quote(folder + (f'[{chr(44).join(needs.extras)}]' if needs.extras else ''))}")
    elif manifest.has_dependencies:
        parts.append(_joined([f"-r {pyproject}", *(f"--extra {each}" for each in needs.extras)]))
    prefix = "" if folder == "." else f"{pyproject}:"
    return [
        *parts,
        *(f"--group {prefix}{each}" for each in needs.groups if each in manifest.groups),
        *_requirements(needs, top),
    ]


def _requirements(needs: Needs, top: str) -> list[str]:
    return [f"-r {shlex.quote(_relative(path, top))}" for path in needs.requirements]


def _one_by_one(needs: Needs, top: str) -> list[Step]:
    """The last resort, which gets as much as it can. The project comes last, so that it stays editable."""
    manifest, steps = needs.manifest, []

    def attempt(command: str, what: str, *fallback: Step) -> Step:
        return Step(
            run_in(top, command), fallback or (Step("true"),), f"{what} could not be installed as it is written."
        )

    for path in needs.requirements:
        file = shlex.quote(_relative(path, top))
        names = _each_of(top, f"grep -oE '^[A-Za-z0-9][][A-Za-z0-9._,-]*( |[<>=!~;]|$)' {file} | tr -d ' <>=!~;'", path)
        steps.append(attempt(f"{_PLAIN_INSTALL} -r {file}", path, names))
    for name in ("main", *needs.groups):
        if listed := manifest.own_groups.get(name):
            steps += packages(top, listed)
    for part in _parts(needs, top):
        if part.startswith("--group"):
            steps.append(attempt(f"{_INSTALL} {part}", f"The group {re.split('[ :]', part)[-1]}"))
    if manifest.is_package or manifest.has_dependencies:
        steps.append(_project(needs, top))
    return steps


def _project(needs: Needs, top: str) -> Step:
    """uv refuses a project that asks for another Python, where pip can be told to go on."""
    manifest = needs.manifest
    folder, pyproject = (
        shlex.quote(_relative(each, top)) for each in (manifest.folder, manifest.path("pyproject.toml"))
    )
    forced = ".venv/bin/python -m pip install --ignore-requires-python"
    last = []
    if manifest.has_dependencies:
        extras = _joined(f"--extra {each}" for each in needs.extras)
        command = _joined([f"{_PLAIN_INSTALL} -r {pyproject}", extras])
        last.append(
            Step(
                run_in(top, command),
                (Step(run_in(top, f"{_PLAIN_INSTALL} -r {pyproject}")),) if extras else (),
                "The extras could not be installed." if extras else "",
            )
        )
    if not manifest.is_package:
        return last[0]
    no_deps = " --no-deps" if manifest.has_dependencies or "main" in manifest.own_groups else ""
    # Many applications were never meant to be installed, and their tests find them in the current folder.
    last.append(
        Step(
            run_in(top, f"{forced}{no_deps} -e {folder}"),
            (Step("true"),) if no_deps else (),
            "The project itself could not be installed." if no_deps else "",
        )
    )
    return Step(run_in(top, f"{_PLAIN_INSTALL} {_parts(needs, top)[0]}"), tuple(last))


def _each_of(folder: str, listing: str, what: str) -> Step:
    command = f"{listing} | tr '\\n' '\\0' | xargs -0 -n 1 {_PLAIN_INSTALL}"
    return Step(run_in(folder, command), (Step("true"),), f"Some of {what} could not be installed.")


def _relative(path: str, top: str) -> str:
    relative = posixpath.relpath(f"/{path}", f"/{top}")
    return relative if re.fullmatch(r"\.|[^-].*\.\w+", relative) else f"./{relative}"


def _joined(parts: Iterable[str]) -> str:
    return " ".join(filter(None, parts))

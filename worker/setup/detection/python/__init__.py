"""Python projects."""

import glob
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from worker.setup.detection import projects
from worker.setup.detection.files import Files, string, table
from worker.setup.detection.joining import joined, listed, optional
from worker.setup.detection.python import checks, ci_usage, extras, install, manifest
from worker.setup.detection.python.checks import Check
from worker.setup.detection.python.manifest import Manifest
from worker.setup.detection.python.task_runners import Task
from worker.setup.recipe import Recipe

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")
_READ = (*_MANIFESTS, "pytest.ini", "pytest.toml", "tox.ini", "tox.toml", "noxfile.py", "hatch.toml", ".python-version")
_IMAGE = "python:3.{}-bookworm"
_MINORS = (13, 12, 14, 11, 10, 9, 15)  # the default image's comes first
_COMPILES = re.compile(
    r"Extension\(|ext_modules|ext-modules|cythonize|cffi_modules|maturin|setuptools.rust|scikit.build|mesonpy"
)
_COMPILED = ("*.c", "*.h", "*.cc", "*.cpp", "*.hpp", "*.pyx", "*.pxd", "*.pxi", "*.rs", "CMakeLists.txt", "meson.build")
_ENV = {
    "UV_NO_SYNC": "1",  # so that `uv run` uses the environment as it is, with no network
    "UV_PYTHON_DOWNLOADS": "never",  # they come from GitHub, which set-up cannot reach
    "UV_LINK_MODE": "copy",  # uv's cache is on another mount
}


def reads(path: str) -> bool:
    return posixpath.basename(path) in _READ and path.count("/") <= 4


def detect(files: Files) -> Recipe | None:
    found = projects.within_limit(files, _projects(files))
    if not found:
        return None
    ci = ci_usage.ci_tasks(files)
    return joined([_recipe(files, folder, ci, is_alone=len(found) == 1) for folder in found])


def _projects(files: Files) -> list[str]:
    """The folders with a manifest, and those that have only requirements files beside their own code."""
    candidates = projects.holding(files, (*_MANIFESTS, "requirements.txt"))
    candidates += [path.rpartition("/")[0] for path in projects.holding(files, ["base.txt"])]
    tests = checks.test_files(files, "")
    code = [path for path in files.paths if path.endswith(".py") and projects.may_be_project(posixpath.dirname(path))]

    with_manifest = {*candidates, *(folder for folder, name in map(posixpath.split, files.paths) if name in _MANIFESTS)}

    def has_own(folder: str, paths: list[str]) -> bool:
        inner = tuple(f"{each}/" for each in with_manifest if each != folder and projects.within(folder, each))
        return any(projects.within(folder, path) and not path.startswith(inner) for path in paths)

    found = {
        folder
        for folder in candidates
        if _is_declared(files, folder) or (extras.usual_requirements(files, folder) and has_own(folder, tests + code))
    }
    if not found and any(re.fullmatch(r"(tests?/.*)?(test_[^/]*|[^/]*_test|tests)\.py", path) for path in tests):
        return [""]
    # The top of a monorepo may list only the tools that its projects share.
    is_top_idle = not (has_own("", tests) or manifest.read(files, "").is_package or manifest.members(files, ""))
    if is_top_idle and any(has_own(folder, tests) for folder in found):
        found -= {""}
    return projects.outermost(sorted(found))


def _is_declared(files: Files, folder: str) -> bool:
    """A pyproject.toml may hold only a linter's settings."""
    found = manifest.read(files, folder)
    is_malformed = any(path in files.problems for path in found.paths)
    return bool(
        found.is_package
        or found.has_dependencies
        or found.own_groups
        or found.groups
        or is_malformed
        or manifest.members(files, folder)
    )


def _recipe(files: Files, folder: str, ci: Sequence[Task], *, is_alone: bool) -> Recipe:
    manifests = [manifest.read(files, each) for each in (folder, *manifest.members(files, folder))]
    usages = [ci_usage.read(files, each.folder, ci, folder) for each in manifests]
    for member in usages[1:]:  # `uv sync --all-packages` at the top gives them its extras
        member.extras += usages[0].extras
    workspace = [extras.choose(files, *pair) for pair in zip(manifests, usages, strict=True)]
    found = _checks(files, manifests, usages)
    packages = _packages(files, manifests, usages, found)
    setup = (
        install.environment(folder, _python(files, manifests[0])),
        *install.dependencies(files, workspace),
        *install.packages(folder, packages),
    )
    if manifests[0].is_package and packages:
        setup = (*setup, install.still_editable(folder))
    if not is_alone:
        setup = optional(setup, f"The Python project in {folder}")

    programs = posixpath.join(folder, ".venv/bin")
    env = {"PATH": f"$PWD/{programs.replace('$', '$$')}:$PATH", **_ENV}
    if is_alone and len(found) == 1:  # then the worker's own commands get the tests' variables too
        env, commands = env | found[0].env, [projects.run_in(found[0].folder, found[0].command)]
    else:
        commands = [_with_variables(each, "" if is_alone else programs) for each in found]

    declared = [*manifests[0].paths, *(path for each in workspace for path in each.requirements)]
    declared = declared or [each.origin for each in found]
    origins = dict.fromkeys(("image", "tools", "lock_files"), listed(declared[:1])) | {
        "setup": listed(
            [*declared, install.lock_file(files, folder), *(path for each in usages for path in each.origins)]
        ),
        "env": listed([*declared[:1], *(each.origin for each in found if each.env)]),
        "check": listed(each.origin for each in found),
    }
    recipe = Recipe(
        _image(manifests[0].python),
        (_uv(files, manifests[0]),),
        setup,
        env,
        tuple(commands),
        _built_from(files, manifests),
    )
    return replace(recipe, origins={key: paths for key, paths in origins.items() if getattr(recipe, key)})


def _packages(
    files: Files, manifests: Sequence[Manifest], usages: Sequence[ci_usage.CiUsage], found: Sequence[Check]
) -> list[str]:
    named = [each for used in usages for each in used.packages]
    named += [name for each in found if each.is_pytest for name in ("pytest", *checks.plugins(files, each.folder))]
    by_name = {canonicalize_name(manifest.package_name(each).partition("[")[0]): each for each in reversed(named)}
    return sorted(each for name, each in by_name.items() if name not in {own.name for own in manifests})


def _built_from(files: Files, manifests: Sequence[Manifest]) -> tuple[str, ...]:
    """An editable install follows edits to Python files only, so these make set-up run again."""
    hooks = (each.path(name) for each in manifests for name in ("hatch_build.py", "pdm_build.py", "build.py"))
    compiles = any(_COMPILES.search(files.text(path)) for each in manifests for path in each.paths)
    return (*(_COMPILED if compiles else ()), *(glob.escape(path) for path in hooks if path in files.paths))


def _checks(files: Files, manifests: Sequence[Manifest], usages: Sequence[ci_usage.CiUsage]) -> list[Check]:
    """A workspace's tests run from its top, or else member by member."""
    root, members = manifests[0].folder, [each.folder for each in manifests[1:]]
    tests = checks.test_files(files, root)
    own = [path for path in tests if not any(projects.within(member, path) for member in members)]
    if not members or usages[0].tests or checks.pytest_settings(files, root):
        return [check] if (check := checks.choose(files, root, usages[0], tests)) else []
    suites = zip([root, *members], usages, [own, *(checks.test_files(files, each) for each in members)], strict=True)
    found = [check for folder, used, paths in suites if paths and (check := checks.choose(files, folder, used, paths))]
    if own and found and found[0].is_pytest:
        ignored = (f"--ignore={projects.relative(each, root)}" for each in members)
        found[0] = Check(root, (*found[0].words, *ignored), found[0].origin)
    return found


def _with_variables(check: Check, programs: str) -> str:
    words = [f"{name}={_quoted(value)}" for name, value in check.env.items()]
    words += [f'PATH="$PWD"/{shlex.quote(programs)}:"$PATH"'] if programs else []
    command = projects.run_in(check.folder, check.command)
    return f"export {' '.join(words)} && {command}" if words else command


def _quoted(value: str) -> str:
    return '"$PWD"'.join(shlex.quote(part) if part else "" for part in value.split("$PWD"))


def _uv(files: Files, project: Manifest) -> str:
    """The newest, unless the project's settings would make that one refuse to run."""
    versions = string(table(files.toml(project.path("pyproject.toml")), "tool", "uv").get("required-version"))
    versions = versions.replace(" ", "").removeprefix("==")
    is_capped = re.fullmatch(r"[\d.*<>=~,]+", versions) and not re.fullmatch(r">=?[\d.]+", versions)
    return f"uv@{versions}" if is_capped else "uv"


def _python(files: Files, project: Manifest) -> str:
    pinned = re.search(r"^(3\.\d+)", files.text(project.path(".python-version")), re.MULTILINE)
    return pinned[1] if pinned else project.python if _accepted(project.python) else ""


def _accepted(versions: str) -> list[int]:
    try:
        return [minor for minor in _MINORS if any(SpecifierSet(versions).filter(f"3.{minor}.{n}" for n in (0, 99)))]
    except InvalidSpecifier:
        return []


def _image(versions: str) -> str | None:
    accepted = _accepted(versions)
    return _IMAGE.format(accepted[0]) if accepted and _MINORS[0] not in accepted else None

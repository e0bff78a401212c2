"""The command that runs a Python project's tests, and the variables that it needs."""

import posixpath
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field

from worker.building.detection.files import Files, table
from worker.building.detection.folders import within
from worker.building.detection.python.usage import Usage, options, runner_of
from worker.building.detection.shell import Command

_TEST_FILE = re.compile(r"(.*/)?(test[^/]*|[^/]*_tests?)\.py")
# Otherwise one module that cannot be imported hides every other test.
_PYTEST = ("python3", "-m", "pytest", "--continue-on-collection-errors")
# For each runner: the options that choose or configure tests, and the others that take a value. The rest are about
# coverage, output or speed, and may need a plugin that is not installed.
_KEPT = {
    "pytest": """-m -k -c -o -p --ignore --ignore-glob --deselect --ds --dc --rootdir --import-mode --doctest-glob
        --asyncio-mode --override-ini""",
    "unittest": "-s -p -t --start-directory --pattern --top-level-directory",
    "django": "-p -t --pattern --settings --pythonpath --exclude-tag --top-level-directory",
    "script": "--settings",
}
_KEPT_FLAGS = ("--doctest-modules", "--pyargs")
_DROPPED = """--cov --cov-report --cov-config --cov-fail-under --junitxml --junit-xml -n --numprocesses --dist
    --durations --tb --color --basetemp --timeout --maxfail --reruns -W -r --testrunner --verbosity --parallel"""
_NOT_FOR_TESTS = re.compile(
    r"PATH|CI|TERM|COLUMNS|VIRTUAL_ENV|OS|.*(COLORS?|VERSION|TOKEN)|PYTEST_ADDOPTS|PYTHON(?!PATH|HASHSEED|UTF8|IOENCODING).*"
    r"|(PIP|UV|POETRY|PDM|HATCH|TOX|NOX|COVERAGE|COVERALLS|CODECOV|GITHUB|GH|CARGO|RUST|NODE|SETUPTOOLS).*",
    re.IGNORECASE,
)
# A placeholder, or a server that CI starts beside the tests.
_NOT_HERE = re.compile(r"[${}]|postgres|mysql|mariadb|redis|mongo|localhost|127\.0\.0\.1|^/(home|tmp|opt)/|venv")


@dataclass(frozen=True)
class Check:
    folder: str
    words: tuple[str, ...]
    origin: str
    env: dict[str, str] = field(default_factory=dict)

    @property
    def command(self) -> str:
        return shlex.join(self.words)

    @property
    def is_pytest(self) -> bool:
        return self.words[:3] == _PYTEST[:3]


def test_files(files: Files, folder: str) -> list[str]:
    return sorted(path for path in files.paths if _TEST_FILE.fullmatch(path) and within(folder, path))


def pytest_settings(files: Files, folder: str) -> str:
    """The file that holds them, if any does."""
    for name in ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"):
        if (path := posixpath.join(folder, name)) in files.paths and (
            name.startswith("pytest.")
            or (
                table(files.toml(path), "tool", "pytest")
                if name.endswith(".toml")
                else {"pytest", "tool:pytest"} & set(files.ini(path))
            )
        ):
            return path
    return ""


def choose(files: Files, folder: str, usage: Usage, tests: Collection[str]) -> Check | None:
    """Of the project's own commands, the first that reaches most of its test files. Failing that, the usual one."""
    candidates = [found for command in usage.tests if (found := _rewritten(files, command, tests))]
    if candidates:
        reach, check = max(candidates, key=lambda each: each[0])
        # Where CI runs the tests folder by folder, they run together.
        others = [each for _, each in candidates if each.folder == check.folder and each.is_pytest]
        if check.is_pytest and 2 * reach < len(tests):
            paths = [word for each in others for word in _paths(each) if word not in check.words]
            return Check(check.folder, (*check.words, *dict.fromkeys(paths)), check.origin, check.env)
        return check
    if not tests:
        return None
    settings = pytest_settings(files, folder)
    managers = sorted(
        (each for each in files.paths if re.fullmatch(r"([^/]+/)?manage\.py", _below(folder, each))), key=len
    )
    if (
        managers
        and not settings
        and not any(path.endswith("conftest.py") and within(folder, path) for path in files.paths)
    ):
        return Check(posixpath.dirname(managers[0]), ("python3", "manage.py", "test", "-v", "2"), managers[0])
    # pytest does not look in a file called tests.py.
    is_found = settings or any(re.search(r"(^|/)test_[^/]*$|_test\.py$", path) for path in tests)
    named = [] if is_found else [f"./{_below(folder, path)}" for path in tests if re.search(r"tests?\.py$", path)][:50]
    return Check(folder, (*_PYTEST, *named), settings or next(iter(tests))) if is_found or named else None


def _rewritten(files: Files, command: Command, tests: Collection[str]) -> tuple[int, Check] | None:
    """With the number of test files that it reaches. None if it picks out a few tests, or its script is missing."""
    runner = runner_of(command) or ""
    kept, arguments, paths = _KEPT[runner].split(), [], []
    for option, value in options(command.words[1:], [*kept, *_DROPPED.split()]):
        if value.startswith("$PWD/"):
            value = posixpath.relpath(f"/{command.path(value)}", f"/{command.folder}")
        if option in ("-m", "-k") and runner == "pytest" and not re.match(r"\(?not |\$", value):
            return None
        if re.search(r"[${}]", value):
            if not option and "/" in value:
                return None
            continue
        if option in kept and value:
            arguments += [f"{option}={value}"] if option.startswith("--") else [option, value]
        elif option in _KEPT_FLAGS:
            arguments.append(option)
        elif not option and runner == "pytest" and "--pyargs" not in command.words:
            if _exists(files, command.path(value)):
                arguments.append(value)
                paths.append(command.path(value))
        elif not option and runner != "script" and re.fullmatch(r"(?!\d)[\w./]+", value):
            arguments.append(value)

    if runner == "pytest":
        words = (*_PYTEST, *arguments)
    elif runner == "unittest":
        at = int(arguments[:1] == ["discover"])
        words = ("python3", "-m", "unittest", *arguments[:at], "-v", *arguments[at:])
    elif not command.program.endswith(".py"):
        words = ("python3", "-m", "django", *arguments, "-v", "2")
    elif (script := command.path(command.words[0])) in files.paths:
        script = posixpath.relpath(f"/{script}", f"/{command.folder}")
        words = ("python3", script, *arguments, *(("-v", "2") if runner == "django" else ()))
    else:
        return None
    reach = sum(any(within(each, test) for each in paths or [command.folder]) for test in tests)
    if paths and tests and not reach:
        return None
    env = {
        name: _rooted(name, value, command.folder)
        for name, value in command.env.items()
        if value
        and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        and not _NOT_FOR_TESTS.fullmatch(name)
        and not _NOT_HERE.search(value.replace("$PWD", ""))
    }
    return reach, Check(command.folder, words, command.origin, env)


def _rooted(name: str, value: str, folder: str) -> str:
    """The worker may run the tests from any folder."""
    if name != "PYTHONPATH":
        return value
    parts = (each if each.startswith("$PWD") else posixpath.join("$PWD", folder, each) for each in value.split(":"))
    return ":".join(map(posixpath.normpath, parts))


def _paths(check: Check) -> list[str]:
    found = options(check.words[len(_PYTEST) :], _KEPT["pytest"].split())
    return [value for option, value in found if not option]


def _exists(files: Files, path: str) -> bool:
    return any(within(path, each) for each in files.paths)


def _below(folder: str, path: str) -> str:
    return path.removeprefix(f"{folder}/") if within(folder, path) else ""

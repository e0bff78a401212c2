"""The command that runs a Python project's tests, and the variables that it needs."""

import posixpath
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from worker.setup.detection.files import Files, strings, table
from worker.setup.detection.projects import relative, within
from worker.setup.detection.python.ci_usage import CiUsage, options, runner_of
from worker.setup.detection.shell import Command

_FEW = 5  # a command that reaches under a fifth of the test files is for something else
_MAX_NAMED = 50
_TEST_FILE = re.compile(r"(?!\.)(.*/)?(test[^/]*|[^/]*_tests?)\.py")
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
_PLUGINS = {
    "pytest-asyncio": "asyncio_mode|--asyncio-mode",
    "pytest-cov": "--cov",
    "pytest-django": "django_settings_module|--ds|--reuse-db",
    "pytest-timeout": r"(--)?timeout\b",
    "pytest-xdist": r"-n ?(\d|auto|logical)|--numprocesses|--dist",
}
_NOT_FOR_TESTS = re.compile(
    r"\d.*|.*[^A-Z0-9_].*|"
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
    paths: tuple[str, ...] = ()  # those that it names, from the top of the repository

    def reach(self, tests: Collection[str]) -> int:
        return sum(any(within(path, test) for path in self.paths or [self.folder]) for test in tests)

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
    names = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
    paths = (path for name in names if (path := posixpath.join(folder, name)) in files.paths)
    return next((path for path in paths if _pytest_table(files, path)), "")


def _pytest_table(files: Files, path: str) -> dict[str, Any]:
    if path.endswith(".toml"):
        found = table(files.toml(path), "tool", "pytest") or table(files.toml(path), "pytest")
        return table(found, "ini_options") or found
    return table(files.ini(path), "pytest") or table(files.ini(path), "tool:pytest")


def plugins(files: Files, folder: str) -> list[str]:
    """Those without which pytest would refuse, or misread, the project's settings."""
    path = pytest_settings(files, folder)
    settings = _pytest_table(files, path) if path else {}
    written = " ".join([*map(str.lower, settings), *strings(settings.get("addopts"))])
    return [plugin for plugin, sign in _PLUGINS.items() if re.search(rf"(^|\s)({sign})", written)]


def choose(files: Files, folder: str, usage: CiUsage, tests: Collection[str]) -> Check | None:
    """Of the project's own commands, the first that reaches the most test files. Failing that, the usual one."""
    candidates = [found for command in usage.tests if (found := _rewritten(files, command))]
    if candidates:
        best = max(candidates, key=lambda each: each.reach(tests))
        if best.is_pytest and 2 * best.reach(tests) < len(tests):  # CI may run them folder by folder
            alike = [each for each in candidates if each.is_pytest and each.folder == best.folder]
            more = dict.fromkeys(path for each in alike for path in each.paths if path not in best.paths)
            words = (*best.words, *(relative(path, best.folder) for path in more))
            best = replace(best, words=words, paths=(*best.paths, *more))
        if _FEW * best.reach(tests) >= len(tests):
            return best
    return _usual(files, folder, tests) if tests else None


def _usual(files: Files, folder: str, tests: Collection[str]) -> Check | None:
    inside = sorted((relative(path, folder) for path in files.paths if within(folder, path)), key=len)
    settings = pytest_settings(files, folder)
    manager = next((path for path in inside if re.fullmatch(r"([^/]+/)?manage\.py", path)), None)
    if manager and not settings and not any(path.endswith("conftest.py") for path in inside):
        manager = posixpath.join(folder, manager)
        return Check(posixpath.dirname(manager), ("python3", "manage.py", "test", "-v", "2"), manager)
    if settings or any(re.search(r"(^|/)test_[^/]*$|_test\.py$", path) for path in tests):
        return Check(folder, _PYTEST, settings or min(tests))
    named = [f"./{relative(path, folder)}" for path in tests if re.search(r"tests?\.py$", path)]  # which it skips
    return Check(folder, (*_PYTEST, *named[:_MAX_NAMED]), min(tests)) if named else None


def _rewritten(files: Files, command: Command) -> Check | None:
    """None if it picks out a few tests, or its script is missing."""
    runner = runner_of(command) or ""
    kept, arguments, paths = _KEPT[runner].split(), [], []
    for option, value in options(command.words[1:], [*kept, *_DROPPED.split()]):
        if value.startswith("$PWD/"):
            value = relative(command.path(value), command.folder)
        is_unknown = re.search(r"[${}]", value)
        is_filter = runner == "pytest" and option in ("-m", "-k") and not re.match(r"\(?not ", value)
        if (is_filter and not is_unknown) or (not option and (("/" in value and is_unknown) or "::" in value)):
            return None
        if is_unknown:
            continue
        if option in kept and value:
            arguments += [f"{option}={value}"] if option.startswith("--") else [option, value]
        elif option in _KEPT_FLAGS:
            arguments.append(option)
        elif option or runner == "script":
            continue
        elif value in ("discover", "test") and runner != "pytest" and not arguments:
            arguments.append(value)
        elif (path := _path_of(files, command, value, is_module=runner != "pytest")) is not None:
            arguments.append(value)
            paths.append(path)
        elif "--pyargs" in command.words:
            arguments.append(value)
        elif runner == "unittest" and "." in value:
            return None

    words = _with_runner(files, command, runner, arguments)
    env = {
        name: _rooted(name, value, command.folder)
        for name, value in command.env.items()
        if value and not _NOT_FOR_TESTS.fullmatch(name) and not _NOT_HERE.search(value.replace("$PWD", ""))
    }
    return Check(command.folder, words, command.origin, env, tuple(paths)) if words else None


def _with_runner(files: Files, command: Command, runner: str, arguments: list[str]) -> tuple[str, ...]:
    """The host reads pytest's tests by itself. The others name theirs only when they are verbose."""
    if runner == "pytest":
        return (*_PYTEST, *arguments)
    if runner == "unittest":
        at = int(arguments[:1] == ["discover"])
        return ("python3", "-m", "unittest", *arguments[:at], "-v", *arguments[at:])
    verbose = ("-v", "2") if runner == "django" else ()
    if not command.program.endswith(".py"):
        return ("python3", "-m", "django", *arguments, *verbose)
    script = command.path(command.words[0])
    return ("python3", relative(script, command.folder), *arguments, *verbose) if script in files.paths else ()


def _path_of(files: Files, command: Command, word: str, *, is_module: bool) -> str | None:
    module = word.replace(".", "/")
    paths = map(command.path, (word, module, f"{module}.py") if is_module else (word,))
    return next((path for path in paths if word and any(within(path, each) for each in files.paths)), None)


def _rooted(name: str, value: str, folder: str) -> str:
    """The worker may run the tests from any folder."""
    if name != "PYTHONPATH":
        return value
    parts = (each if each.startswith("$PWD") else posixpath.join("$PWD", folder, each) for each in value.split(":"))
    return ":".join(map(posixpath.normpath, parts))

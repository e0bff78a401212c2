"""What a project's CI and task runners install for its tests, and how they start them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from worker.setup.detection import shell, workflows
from worker.setup.detection.files import Files
from worker.setup.detection.python import task_runners
from worker.setup.detection.python.manifest import package_name
from worker.setup.detection.python.task_runners import OTHER_PURPOSE, Task
from worker.setup.detection.shell import Command

ALL, DEFAULT = "*", "+"  # among extras or groups

# These run the rest of their line.
_LAUNCHER = re.compile(r"(uv|poetry|pdm|pipenv|hatch|rye|coverage) run|uvx |timeout \d+\w?|(python[\d.]*|py) -\w*m")
_INSTALLER = re.compile(r"(pip[\d.]*|pipenv|poetry|pdm) (install|sync)|uv (pip|sync|run)|pip-sync ")
_EXTRA_OPTIONS = {"--extra", "--extras", "-E"}
_GROUP_OPTIONS = {"--group", "--only-group", "--with", "--only", "-G", "-dG", "--categories"}
_TARGET_OPTIONS = {"", "-e", "--editable", "-r", "--requirement", "--requirements", "--with", "--with-requirements"}
_TAKES_VALUE = {
    *_TARGET_OPTIONS,
    *_EXTRA_OPTIONS,
    *_GROUP_OPTIONS,
    *"""-c --constraint --constraints -p --python -i --index-url --extra-index-url -f
    --find-links --index --no-extra --no-group --without --package --project --directory --resolution --no-binary
    --only-binary --upgrade-strategy --upgrade-package -P --with-editable --env-file --source
    --omit --include --rcfile --data-file --concurrency --context --prerelease --progress-bar --timeout --retries
    --exclude-newer --reinstall-package --index-strategy --target -t -C --config-settings --group-name --from -L
    """.split(),  # noqa: SIM905
}
# They install, start or report on the tests, and the tests do not import them.
_CI_TOOL = re.compile(
    r"pip|pipx|pipenv|pip-tools|uv|(tox|nox|poetry|pdm|hatch)(-.*)?|codecov.*|coveralls|twine|pre-commit"
)


@dataclass
class CiUsage:
    """Of one project. Paths are from the top of the repository."""

    extras: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)  # extras and groups
    groups: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    tests: list[Command] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)


def ci_tasks(files: Files) -> list[Task]:
    return [
        expanded(files, (each for step in job.steps for each in shell.split(step.run, step.folder, step.env, job.path)))
        for job in workflows.jobs(files)
        if job.on_changes and not OTHER_PURPOSE.search(f"{job.name} {job.path}")
    ]


def read(files: Files, folder: str, ci: Sequence[Task], workspace: str) -> CiUsage:
    """From each task that runs this folder's tests. `workspace` is where a uv workspace is installed from."""
    own = [expanded(files, task) for task in task_runners.of_every_tool(files, folder)]
    by_hand = [expanded(files, shell.split(f"{program} test", folder, {}, "")) for program in shell.MAKEFILES]
    every = [
        (task, [each for each in task if runner_of(each) and _is_for(each, folder)]) for task in (*ci, *own, *by_hand)
    ]
    # Where the tests start in a way that is not known here, what is installed for them still counts.
    testing = [task for task, tests in every if tests] or [*own, *filter(_mentions_tests, ci)]
    usage = CiUsage(tests=[command for _, tests in every for command in tests])
    for task in testing:
        requirements = usage.requirements[:]
        for command in task:
            if command.folder in (folder, workspace) and _INSTALLER.match(_head(command)):
                _add_install(usage, files, command, folder, is_first=task is testing[0])
        usage.requirements = requirements or usage.requirements  # a later task's would pin other versions
    return usage


def runner_of(command: Command) -> str | None:
    if command.program in ("pytest", "py.test"):
        return "pytest"
    if command.program in ("manage.py", "django-admin", "django"):
        return "django" if command.words[1:2] == ("test",) else None
    if command.program == "unittest":
        return "unittest"
    return "script" if re.fullmatch(r"run_?tests\.py", command.program) else None


def expanded(files: Files, commands: Iterable[Command]) -> Task:
    """Each command, followed by those that it starts."""
    task: Task = []
    seen: set[tuple[str, str]] = set()
    waiting = list(commands)[::-1]
    while waiting:
        task.append(command := waiting.pop())
        waiting += [inner] if (inner := _launched(command)) else shell.follow(files, command, seen)[::-1]
    return task


def options(words: Iterable[str], takes_value: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs of an option and its value. An argument has an empty option, and a flag an empty value."""
    rest, takes_value = iter(words), set(takes_value)
    for word in rest:
        if not word.startswith("-"):
            yield "", word
        elif word in takes_value:
            yield word, next(rest, "")
        elif short := next((each for each in (word[:2], word[:3]) if each in takes_value), None):
            yield short, word.removeprefix(short).removeprefix("=")
        else:
            yield word.partition("=")[::2]


def _head(command: Command) -> str:
    return " ".join([command.program, *command.words[1:2], ""]).replace("  ", " ")


def _launched(command: Command) -> Command | None:
    is_python = re.fullmatch(r"python[\d.]*|py|\$.*python.*", command.program, re.IGNORECASE)
    if not is_python and not _LAUNCHER.match(_head(command)):
        return None
    rest, folder = list(command.words[1 if is_python or command.program == "uvx" else 2 :]), command.folder
    takes_value = (
        {"-W", "-X", "-c"} if is_python else _TAKES_VALUE - ({"-p"} if command.program == "coverage" else set())
    )
    while rest and rest[0].startswith(("-", "+")):
        if (option := rest.pop(0)) in takes_value and rest:
            value = rest.pop(0)
            folder = command.path(value) if option == "--directory" else folder
    return replace(command, words=tuple(rest), folder=folder) if rest else None


def _mentions_tests(task: Task) -> bool:
    return any("test" in word for command in task for word in command.words)


def _is_for(command: Command, folder: str) -> bool:
    """Django's is often started as `python src/manage.py test`, and pytest from inside `tests`."""
    return command.folder == folder or command.folder.rpartition("/")[::2] in ((folder, "tests"), (folder, "src"))


def _add_install(usage: CiUsage, files: Files, command: Command, folder: str, *, is_first: bool) -> None:
    """Only the first task's versions count, since the others are there to try different ones."""
    is_pip = any(re.fullmatch(r"pip[\d.]*|pip-sync", word) for word in (command.program, *command.words[1:2]))
    words = command.words[1:]
    if inner := _launched(command):
        words = words[: -len(inner.words)]
    found = options((word for word in words if word not in ("install", "sync", "run", "pip")), _TAKES_VALUE)
    if "--no-deps" in words or (command.program == "uv" and is_pip and not {"install", "sync"} & set(words)):
        return
    before = repr(usage)
    is_narrowed = any(re.match("--no-(dev|default|sync)|--only|--prod", each) for each in words)
    if not (is_pip or is_narrowed or (inner and "UV_NO_SYNC" in command.env)):
        usage.groups.append(DEFAULT)
    for option, value in found:
        names = re.findall(r"[\w.-]+", value)
        if option == "--all-extras" or value == ":all":
            usage.extras.append(ALL)
        if option == "--all-groups" or value == ":all":
            usage.groups.append(ALL)
        elif option in ("--dev", "--only-dev"):
            usage.groups.append("dev")
        elif option in ("--no-extra", "--no-group", "--without"):
            usage.refused += names
        elif option in _EXTRA_OPTIONS:
            usage.extras += names
        elif option in _GROUP_OPTIONS and (command.program, option) != ("uv", "--with"):
            usage.groups += names
            usage.extras += names if command.program == "pdm" else []
        elif option in _TARGET_OPTIONS:
            path, _, extras = value.removesuffix("]").partition("[")
            if command.path(path) == folder or path.endswith(".whl") or path == "${UNKNOWN}":
                usage.extras += [] if "$" in extras else re.findall(r"[\w.-]+", extras)
            elif command.path(value) in files.paths and value.endswith((".txt", ".in", ".pip")):
                usage.requirements += [] if OTHER_PURPOSE.search(value) else [command.path(value)]
            elif option in ("", "--with") and _is_package(files, command, value):
                usage.packages.append(value if is_first and "$" not in value else package_name(value))
    if repr(usage) != before:
        usage.origins.append(command.origin)


def _is_package(files: Files, command: Command, word: str) -> bool:
    name = package_name(word).partition("[")[0]
    is_folder = any(command.path(f"{name}/{each}") in files.paths for each in ("pyproject.toml", "setup.py"))
    return bool(name) and not is_folder and not _CI_TOOL.fullmatch(canonicalize_name(name))

"""Chooses the commands that run a Node project's unit tests once, and the builds that those need."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby, takewhile

from worker.setup.detection.node.commands import Kind
from worker.setup.detection.node.managers import Manager
from worker.setup.detection.node.packages import Package
from worker.setup.detection.node.scripts import ON_INSTALL, Command, Scripts, calls_in, with_a_test
from worker.setup.detection.projects import run_in
from worker.setup.detection.workflows import Job, JobStep

_UNIT = ("test:unit", "test-unit", "unit", "test:units", "unit-test", "unit-tests")
_USUAL = ("test", *_UNIT, "test:ci", "test-ci", "tests", "tests-only", "test:run", "test:node", "test:lib", "spec")
_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "ava": "ava"}
_TEST_FILE = re.compile(r"(\.(test|spec)|(^|/)(tests?|__tests__)(/.*)?)\.[cm]?[jt]sx?$")
_OUTPUT = re.compile(r"(?<![\w/.-])(?:\./)?((?:dist|build|lib|out)[\w-]*)/")
_APPLICATION_BUILD = re.compile(r"\b(next|nuxt|nuxi|vite|astro|ng|react-scripts|vue-cli-service|gatsby|remix) build")
_FOR_TESTS = re.compile(r"(TZ|LANG|LC_ALL)=[\w./+-]+|NODE_OPTIONS=( ?--(experimental|openssl|no)-[\w-]+)+")
_MAX_PACKAGES = 5  # beyond this many, those that run the same commands share a check


@dataclass(frozen=True)
class Checks:
    commands: tuple[str, ...]
    jobs: tuple[Job, ...]  # those that run the project's tests
    env: Mapping[str, str]  # what CI sets for them


def find(root: Package, manager: Manager, jobs: Sequence[Job]) -> Checks:
    scripts = Scripts(root, manager)
    runs = [[(step, _run_by(step, root, Scripts(root, manager))) for step in job.steps] for job in jobs]
    runs_tests = [any(_has_test(commands) for _, commands in steps) for steps in runs]
    testing, steps = tuple(compress(jobs, runs_tests)), next(compress(runs, runs_tests), [])
    first = [each for _, commands in steps for each in commands]
    tests = _wanted(next(filter(_has_test, _candidates(root, scripts, testing, first)), []))
    if not tests:
        return Checks((), testing, {})
    builds = _builds(root, scripts, tests, first, testing)
    variables = next((step.env for step, commands in steps if _has_test(commands)), {})
    env = {name: value for name, value in variables.items() if _FOR_TESTS.fullmatch(f"{name}={value}")}
    return Checks(_as_checks([_with_programs(each, root, manager) for each in builds + tests]), testing, env)


def _run_by(step: JobStep, root: Package, scripts: Scripts) -> list[Command]:
    packages = {each.folder: each for each in (root, *root.members)}
    found, folder = [], step.folder
    for line in step.run.replace("\\\n", " ").splitlines():
        if moved := re.fullmatch(r"\s*cd ([\w./-]+) *(?:&&(.*))?", line):
            folder, line = posixpath.normpath(posixpath.join(folder, moved[1])), moved[2] or ""
        package = packages.get("" if folder == "." else folder)
        # Only what Node's own tools run, or another language's tests would count.
        if package and re.search(r"\b(npm|npx|pnpm|yarn|bun|bunx|node|turbo|nx|lerna)\b", line):
            found += with_a_test(scripts.shell(package, line), next(iter(calls_in(package, line)), ""))
    return found


def _candidates(root: Package, scripts: Scripts, jobs: Sequence[Job], in_ci: list[Command]) -> Iterator[list[Command]]:
    """Ways to run the tests, the most trusted first."""
    called = [name for job in jobs for step in job.steps for name in calls_in(root, step.run)]
    # One command can take in the browser's tests too. CI then passes it over for a narrower one.
    has_e2e = any("e2e" in name for name in root.scripts)
    is_passed_over = has_e2e and "test" not in called and len(scripts.script(root, "test")) == 1
    preferred = [name for name in _UNIT if name in called and is_passed_over]
    for name in (*preferred, *_USUAL, *called):
        yield with_a_test(scripts.script(root, name), name)
    yield [each for member in root.members for each in _of_member(member, scripts)]
    yield [each for each in in_ci if each.kind is Kind.TEST and "$" not in each.text]
    for name in root.scripts:
        if re.search(r"test|spec|cov|jest|mocha", name):
            yield scripts.script(root, name)
    if any(_TEST_FILE.search(path) for path in root.files.paths if path.startswith(root.path(""))):
        if root.has("nx.json"):
            yield [Command(root, "nx run-many --target=test --parallel=1 --skip-nx-cache", Kind.TEST)]
        yield [Command(root, command, Kind.TEST) for name, command in _RUNNERS.items() if name in root.dependencies][:1]


def _of_member(member: Package, scripts: Scripts) -> list[Command]:
    return next(filter(_has_test, (with_a_test(scripts.script(member, name), name) for name in _USUAL)), [])


def _has_test(commands: list[Command]) -> bool:
    return any(each.kind is Kind.TEST for each in commands)


def _wanted(commands: list[Command]) -> list[Command]:
    """The tests, and what leads up to them. A linter that fails would otherwise hide every test after it."""
    last = {each.package: index for index, each in enumerate(commands) if each.kind is Kind.TEST}
    end = max(last.values(), default=-1)
    return [
        each
        for index, each in enumerate(commands)
        if each.kind is not Kind.UNWANTED and index <= last.get(each.package, end if each.kind is Kind.BUILD else -1)
    ]


def _builds(
    root: Package, scripts: Scripts, tests: list[Command], in_ci: list[Command], jobs: Sequence[Job]
) -> list[Command]:
    """Set-up's output is of an older commit, so what installing builds is built again too."""
    on_install = [each for member in root.members if member.is_compiled for each in scripts.script(member, "prepare")]
    on_install += [each for name in ON_INSTALL for each in scripts.script(root, name)]
    found = [each for each in on_install if each.kind is Kind.BUILD]
    is_built = any(each.kind is Kind.BUILD for each in (*tests, *scripts.script(root, "prepare")))
    before_tests = takewhile(lambda each: each.kind is not Kind.TEST, in_ci)
    builds = [each for each in before_tests if each.kind is Kind.BUILD and each.is_script and _is_for_tests(each)]
    if not builds and not is_built and _needs_build(root, tests, jobs):
        builds = [each for each in scripts.script(root, "build") if each.kind is Kind.BUILD and _is_for_tests(each)]
        builds = builds or scripts.in_members(["build"], []) or scripts.in_members(["compile"], [])
    return [each for each in dict.fromkeys(found + builds) if each not in tests]


def _is_for_tests(build: Command) -> bool:
    script = build.package.scripts.get(build.text.rpartition(" ")[2], "")
    return build.package.is_compiled or not _APPLICATION_BUILD.search(script)


def _needs_build(root: Package, tests: list[Command], jobs: Sequence[Job]) -> bool:
    for test in tests:
        text = test.package.scripts.get(test.text.rpartition(" ")[2], "") if test.is_script else test.text
        if not all(map(test.package.tracks, _OUTPUT.findall(text))):
            return True
    turbo = root.files.text(root.path("turbo.json"))  # as text, since it may have comments
    if re.search(r'"test[\w:-]*"\s*:\s*\{[^{}]*"\^?build"', turbo) and any(each.package is not root for each in tests):
        return True
    # A job that runs the tests with no build shows that they need none, unless it may get one from elsewhere.
    if jobs and not any(
        step.uses.startswith(("./", "$/")) or "download-artifact" in step.uses for step in jobs[0].steps
    ):
        return False
    if root.members:
        return any(other.is_compiled and each.uses(other) for each in (root, *root.members) for other in root.members)
    # Tests in TypeScript import the source.
    test_files = [path for path in root.files.paths if path.startswith(root.path("")) and _TEST_FILE.search(path)]
    return root.is_compiled and 2 * sum(path.endswith(("ts", "tsx")) for path in test_files) <= len(test_files)


def _with_programs(command: Command, root: Package, manager: Manager) -> Command:
    """Gives a command that was taken out of a script what the package manager would have given it."""
    if command.is_script or (command.text.startswith(f"{manager.name} ") and "$" not in command.text):
        return command
    if manager.shell:
        return replace(command, text=f"{manager.shell} {shlex.quote(command.text)}")
    if command.package.folder:
        return replace(command, text=f'export PATH="$PWD/node_modules/.bin:$PATH" && {command.text}')
    return command


def _as_checks(commands: list[Command]) -> tuple[str, ...]:
    """Each test command is a check of its own, so that one failure hides nothing."""
    is_long = len({each.package for each in commands if each.kind is Kind.TEST}) > _MAX_PACKAGES
    if is_long:
        rest: dict[Package, list[str]] = {}
        for each in commands:
            if each.kind is not Kind.BUILD:
                rest.setdefault(each.package, []).append(each.text)
        tests = [Command(package, " && ".join(texts), Kind.TEST) for package, texts in rest.items()]
        commands = [each for each in commands if each.kind is Kind.BUILD] + sorted(tests, key=lambda each: each.text)
    checks = []
    for is_test, stretch in groupby(commands, lambda each: each.kind is Kind.TEST):
        lines = []
        for text, same in groupby(stretch, lambda each: each.text):
            folders = list(dict.fromkeys(each.package.folder for each in same))
            if len(folders) > 1 and (is_long or not is_test):
                lines.append(_in_each(folders, text))
            else:
                lines += [run_in(folder, text) for folder in folders]
        if is_test or len(lines) == 1:
            checks += lines
        else:
            checks.append(" && ".join(f"({line})" if re.search(r"[;&|]", line) else line for line in lines))
    return tuple(checks)


def _in_each(folders: list[str], command: str) -> str:
    listed = shlex.join(f"./{folder}" for folder in folders)
    return f'failed=0; for folder in {listed}; do (cd "$folder" && {command}) || failed=1; done; exit $failed'

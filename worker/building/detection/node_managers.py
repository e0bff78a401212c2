"""Node's package managers: which one a project uses, at what version, and how it installs."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from worker.building.detection.files import items, string, table
from worker.building.detection.folders import run_in
from worker.building.detection.node_packages import Package
from worker.building.detection.node_versions import is_range, pinned
from worker.building.detection.workflows import Job
from worker.building.recipe import Step


@dataclass(frozen=True)
class Manager:
    name: str
    lock_files: tuple[str, ...]
    locked: str
    unlocked: str  # keeps what it can of the lock file, and rewrites the rest
    without_lock: str  # "" if it cannot run scripts without one
    no_scripts: str = "--ignore-scripts"
    formats: Mapping[str, str] = field(default_factory=dict)  # the versions that write each format of lock file
    usual: str = ""  # the version where nothing names one
    runs_hooks: bool = True  # `pretest` and `posttest`
    shell: str = ""  # runs a command with the dependencies' programs, where PATH cannot give them


NPM = Manager(
    "npm",
    ("npm-shrinkwrap.json", "package-lock.json"),
    locked="npm ci",
    unlocked="npm install --legacy-peer-deps",
    without_lock="npm install --no-package-lock",
    no_scripts="--ignore-scripts --force",
)
PNPM = Manager(
    "pnpm",
    ("pnpm-lock.yaml",),
    locked="pnpm install --frozen-lockfile",
    unlocked="pnpm install --no-frozen-lockfile",
    without_lock="pnpm install --no-frozen-lockfile --no-lockfile",
    no_scripts="--ignore-scripts --config.engine-strict=false",
    formats={"5.1": "5", "5.2": "5", "5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"},
    usual="10",
)
YARN = Manager(
    "yarn",
    ("yarn.lock",),
    locked="yarn install --frozen-lockfile --ignore-engines",
    unlocked="yarn install --ignore-engines",
    without_lock="yarn install --no-lockfile --ignore-engines",
    usual="1",
)
BERRY = Manager(
    "yarn",
    ("yarn.lock",),
    locked="yarn install --immutable",
    unlocked="yarn install --no-immutable",
    without_lock="",
    no_scripts="--mode=skip-build",
    formats={"4": "2", "5": "3", "6": "3"},
    usual="4",
    runs_hooks=False,
    shell="yarn exec",
)
BUN = Manager(
    "bun",
    ("bun.lock", "bun.lockb"),
    locked="bun install --frozen-lockfile",
    unlocked="bun install",
    without_lock="bun install --no-save",
)
MANAGERS = (PNPM, YARN, BUN, NPM)  # a stray package-lock.json beside another lock file is the commonest leftover

_FORMAT = re.compile(r"^(?:lockfileVersion: ['\"]?|__metadata:\n +version: )([\d.]+)", re.MULTILINE)
_PUBLIC_REGISTRY = re.compile(r'^ +resolved "?(https?://registry\.[\w.-]+/)', re.MULTILINE)


@dataclass(frozen=True)
class Choice:
    manager: Manager
    version: str
    lock_file: str  # its name, or ""

    @property
    def tool(self) -> str:
        return f"{self.manager.name}@{self.version}" if self.version else self.manager.name


def choose(package: Package, jobs: Sequence[Job]) -> Choice:
    name, version = _declared(package)
    locked = [each for each in MANAGERS if any(map(package.has, each.lock_files))]
    commands = "\n".join(step.run for job in jobs for step in job.steps if step.folder == package.folder)
    in_ci = [each for each in locked if re.search(rf"\b{each.name}( ci| i| install|$)\b(?! -g)", commands, re.M)]
    by_files = [PNPM] if package.has("pnpm-workspace.yaml") else [YARN] if package.has(".yarnrc.yml") else []
    manager = next(iter([each for each in MANAGERS if each.name == name] or in_ci or locked or by_files), NPM)
    lock_file = next(filter(package.has, manager.lock_files), "")
    lock_format = _FORMAT.search(package.files.text(package.path(lock_file)))
    version = version or pinned(package, manager.name)[0] or _in_workflows(manager, jobs)
    if manager is YARN and _is_berry(package, version, lock_format is not None):
        # Any Yarn hands over to a release that is checked in.
        if string(package.files.yaml(package.path(".yarnrc.yml")).get("yarnPath")):
            return Choice(BERRY, "", lock_file)
        manager, version = BERRY, "" if version.startswith("1") else version
    by_format = manager.formats.get(lock_format[1], "") if lock_format else ""
    return Choice(manager, version or by_format or _by_settings(package, manager), lock_file)


def install(package: Package, choice: Choice) -> Step:
    """Each attempt gives up more than the one before it."""
    manager, lock = choice.manager, package.path(choice.lock_file)
    no_scripts = "Install scripts were skipped, so a package that downloads or compiles a program may not work."
    last = f"{manager.without_lock or manager.unlocked} {manager.no_scripts}"
    if not choice.lock_file:
        attempts = [(manager.without_lock or manager.unlocked, no_scripts), (last, "")]
    else:
        unlocked = f"The install from {lock} failed, so the dependencies were installed unlocked."
        attempts = [
            (_through_own_registry(package, choice, manager.locked), unlocked),
            (_through_own_registry(package, choice, manager.unlocked), no_scripts),
            (
                _through_own_registry(package, choice, f"{manager.unlocked} {manager.no_scripts}"),
                f"{lock} was ignored, so every dependency is the newest that package.json allows.",
            ),
            *([(last, "")] if manager.without_lock else []),
        ]
    step = Step(run_in(package.folder, attempts.pop()[0]))
    for command, note in reversed(attempts):
        step = Step(run_in(package.folder, command), (step,), note)
    return step


def _declared(package: Package) -> tuple[str, str]:
    name, _, version = string(package.manifest.get("packageManager")).lstrip("^").partition("@")
    if not name:
        engines = table(package.manifest, "devEngines").get("packageManager")
        first = table(next(iter(items(engines)), engines))
        name, version = string(first.get("name")), string(first.get("version"))
    version = version.partition("+")[0]
    return name, version if is_range(version) and any(name == each.name for each in MANAGERS) else ""


def _in_workflows(manager: Manager, jobs: Sequence[Job]) -> str:
    steps = (step for job in jobs for step in job.steps if manager is PNPM and step.uses == "pnpm/action-setup")
    return next(filter(is_range, (step.inputs.get("version", "") for step in steps)), "")


def _is_berry(package: Package, version: str, has_its_lock_file: bool) -> bool:
    if has_its_lock_file or re.match(r"\D*[2-9]", version):
        return True
    return (
        package.has(".yarnrc.yml")
        and not version
        and "lockfile v1" not in package.files.text(package.path("yarn.lock"))
    )


def _by_settings(package: Package, manager: Manager) -> str:
    if manager is not PNPM:
        return manager.usual
    # Versions from 9 on share one format, and 11 renamed the setting that lets install scripts run.
    wanted = string(table(package.manifest, "engines").get("pnpm"))
    major = re.match(r"\D*(\d\d?)\b", wanted)
    if major and is_range(wanted) and (int(major[1]) > int(manager.usual) or not wanted.startswith(">")):
        return wanted
    return "11" if "allowBuilds" in package.files.yaml(package.path("pnpm-workspace.yaml")) else manager.usual


def _through_own_registry(package: Package, choice: Choice, command: str) -> str:
    """Yarn 1 fetches the URLs in its lock file, whatever its registry is. They are swapped for the install alone."""
    text = package.files.text(package.path(choice.lock_file)) if choice.manager is YARN else ""
    hosts = [host for host, _ in Counter(_PUBLIC_REGISTRY.findall(text)).most_common(4)]
    if not hosts:
        return command
    swaps = ";".join(f"s#{host}#${{registry%/}}/#" for host in hosts)
    undo = "mv yarn.lock.orig yarn.lock"
    if "--frozen-lockfile" not in command:
        undo = f'rm yarn.lock.orig; sed -i "s#${{registry%/}}/#{hosts[0]}#" yarn.lock'
    swap = f'registry=$(yarn --silent config get registry) && sed -i.orig "{swaps}" yarn.lock'
    return f"{swap} && trap {shlex.quote(undo)} EXIT && {command}"

"""Node's package managers: which one a project uses, at what version, and how it installs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from worker.setup.detection.files import items, string, table
from worker.setup.detection.node.packages import Package
from worker.setup.detection.node.versions import is_range, pinned
from worker.setup.detection.projects import run_in
from worker.setup.detection.workflows import Job
from worker.setup.recipe import Step


@dataclass(frozen=True)
class Manager:
    name: str
    lock_files: tuple[str, ...]
    locked: str
    unlocked: str  # keeps what it can of the lock file, and rewrites the rest
    without_lock: str  # "" if it cannot run scripts without one
    rebuild: str  # runs the install scripts that were left out
    lenient: str = "--ignore-scripts"  # leaves those out, and stops for nothing that it can install without
    formats: Mapping[str, str] = field(default_factory=dict)  # the versions that write each format of lock file
    usual: str = ""  # the version where nothing names one
    runs_hooks: bool = True  # `pretest` and `posttest`
    shell: str = ""  # runs a command with the dependencies' programs, where PATH cannot give them
    env: Mapping[str, str] = field(default_factory=dict)  # puts its downloads where no ticket gets a copy of them


NPM = Manager(
    "npm",
    ("npm-shrinkwrap.json", "package-lock.json"),
    locked="npm ci",
    unlocked="npm install",
    without_lock="npm install --no-package-lock",
    rebuild="npm rebuild",
    lenient="--ignore-scripts --force",
)
PNPM = Manager(
    "pnpm",
    ("pnpm-lock.yaml",),
    locked="pnpm install --frozen-lockfile",
    unlocked="pnpm install --no-frozen-lockfile",
    without_lock="pnpm install --no-frozen-lockfile --no-lockfile --config.runtime-on-fail=ignore",
    rebuild="pnpm --recursive --include-workspace-root rebuild",
    lenient="--ignore-scripts --config.engine-strict=false",
    formats={"5.1": "5", "5.2": "5", "5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"},
    usual="10",
    env={
        # Version 11 renamed the variables.
        "npm_config_store_dir": "$HOME/.cache/pnpm/store",
        "pnpm_config_store_dir": "$HOME/.cache/pnpm/store",
        # Or it may take a ticket's copy of node_modules for stale, and install again with no network.
        "npm_config_verify_deps_before_run": "false",
        "pnpm_config_runtime": "false",  # it would download the Node in `devEngines` from a host that is no registry
    },
)
YARN = Manager(
    "yarn",
    ("yarn.lock",),
    locked="yarn install --frozen-lockfile --ignore-engines",
    unlocked="yarn install --ignore-engines",
    without_lock="yarn install --no-lockfile --ignore-engines",
    rebuild="npm rebuild",
    usual="1",
    env={"YARN_CACHE_FOLDER": "$HOME/.cache/yarn"},  # as root it falls back on /tmp, and hangs once that is full
)
BERRY = Manager(
    "yarn",
    ("yarn.lock",),
    locked="yarn install --immutable",
    unlocked="yarn install --no-immutable",
    without_lock="",
    rebuild="yarn rebuild",
    lenient="--mode=skip-build",
    formats={"4": "2", "5": "3", "6": "3"},
    usual="4",
    runs_hooks=False,
    shell="yarn exec",
    env={"YARN_GLOBAL_FOLDER": "$HOME/.cache/yarn"},
)
BUN = Manager(
    "bun",
    ("bun.lock", "bun.lockb"),
    locked="bun install --frozen-lockfile",
    unlocked="bun install",
    without_lock="bun install --no-save",
    rebuild="bun install --force --no-save",
    env={"BUN_INSTALL_CACHE_DIR": "$HOME/.npm/bun"},
)
MANAGERS = (PNPM, YARN, BUN, NPM)  # a stray package-lock.json beside another lock file is the commonest leftover

_FORMAT = re.compile(r"^(?:lockfileVersion: ['\"]?|__metadata:\n +version: )([\d.]+)", re.MULTILINE)
_ADD_ON = re.compile(r"\b(node-addon-api|prebuild-install|node-pre-gyp|nan)\b")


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
    version = version or pinned(package, manager.name)[0]
    if manager is YARN and _is_berry(package, version, lock_format is not None):
        # Any Yarn hands over to a release that is checked in.
        if string(package.files.yaml(package.path(".yarnrc.yml")).get("yarnPath")):
            return Choice(BERRY, "", lock_file)
        manager, version = BERRY, "" if version.startswith("1") else version
    by_format = manager.formats.get(lock_format[1], "") if lock_format else ""
    return Choice(
        manager, version or by_format or (_pnpm_version(package, jobs) if manager is PNPM else manager.usual), lock_file
    )


def install(package: Package, choice: Choice) -> Step:
    """If the usual command fails, the packages and their install scripts are tried apart."""
    manager, lock = choice.manager, package.path(choice.lock_file)

    def step(command: str, *fallback: Step, note: str = "") -> Step:
        return Step(run_in(package.folder, command), fallback, note)

    without_lock = manager.without_lock or manager.unlocked
    packages = step(f"{without_lock} {manager.lenient}")
    if manager.without_lock:
        lacking = "Set-up fell back on leaving out what the registry lacks, or taking its nearest version."
        available = step(f"with-available-packages {without_lock} {manager.lenient}")
        packages = replace(packages, fallback=(available,), note=lacking)
    if choice.lock_file:
        if manager.without_lock:
            ignored = f"{lock} was ignored, so every dependency is the newest that package.json allows."
            packages = step(f"{manager.unlocked} {manager.lenient}", packages, note=ignored)
        unlocked = f"The install from {lock} failed, so the dependencies were installed unlocked."
        packages = step(f"{manager.locked} {manager.lenient}", packages, note=unlocked)
    # One script that fails, usually by downloading from a host that is no registry, stops all the others.
    rest = []
    if manager in (NPM, YARN, PNPM) and _ADD_ON.search(package.files.text(lock) + " ".join(package.dependencies)):
        add_ons = "find -L node_modules -maxdepth 3 -name binding.gyp | sed 's|node_modules/||; s|/binding.gyp||'"
        rest.append(f"{add_ons} | xargs -r -n 1 {manager.rebuild}")
    if "postinstall" in package.scripts:
        rest.append(f"{manager.name} run postinstall")
    failed = "An install script failed, so a package that downloads or compiles a program may not work."
    scripts = step(manager.rebuild, *([step(f"{each} || true") for each in rest] or [Step("true")]), note=failed)
    return step(manager.locked if choice.lock_file else without_lock, packages, scripts)


def _declared(package: Package) -> tuple[str, str]:
    name, _, version = string(package.manifest.get("packageManager")).lstrip("^").partition("@")
    if not name:
        engines = table(package.manifest, "devEngines").get("packageManager")
        first = table(next(iter(items(engines)), engines))
        name, version = string(first.get("name")), string(first.get("version"))
    version = version.partition("+")[0]
    return name, version if is_range(version) and any(name == each.name for each in MANAGERS) else ""


def _is_berry(package: Package, version: str, has_its_lock_file: bool) -> bool:
    if has_its_lock_file or re.match(r"\D*[2-9]", version):
        return True
    return (
        package.has(".yarnrc.yml")
        and not version
        and "lockfile v1" not in package.files.text(package.path("yarn.lock"))
    )


def _pnpm_version(package: Package, jobs: Sequence[Job]) -> str:
    """Versions from 9 on share one format of lock file, but not their settings."""
    in_ci = [step.inputs.get("version", "") for job in jobs for step in job.steps if step.uses == "pnpm/action-setup"]
    for version in filter(is_range, (*in_ci, string(table(package.manifest, "engines").get("pnpm")))):
        if major := re.match(r"\D*(9|1\d)\b", version):
            return major[1] if not version.startswith(">") else str(max(int(major[1]), int(PNPM.usual)))
    return "11" if "allowBuilds" in package.files.yaml(package.path("pnpm-workspace.yaml")) else PNPM.usual

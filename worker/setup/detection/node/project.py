"""Node projects: the one at the top, with its workspace, and those in folders of their own."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from worker.setup.detection import workflows
from worker.setup.detection.files import Files, string
from worker.setup.detection.joining import joined, listed, optional
from worker.setup.detection.node import checks as node_checks
from worker.setup.detection.node import managers, versions
from worker.setup.detection.node.managers import BERRY, MANAGERS, Choice
from worker.setup.detection.node.packages import Package, may_be_member
from worker.setup.detection.projects import MAX_PROJECTS, holding, may_be_project, run_in, within
from worker.setup.recipe import Recipe, Step

_LOCK_FILES = tuple(name for manager in MANAGERS for name in manager.lock_files)
_READ = {*_LOCK_FILES, *versions.FILES, "pnpm-workspace.yaml", ".yarnrc.yml", "turbo.json", "lerna.json"} - {
    "bun.lockb"
}
# Set-up reaches only the registries, and its git directory is not the ticket's. These packages' install scripts
# would download a program from elsewhere, or write git hooks.
_SKIPPED_BY = {
    "cypress": {"CYPRESS_INSTALL_BINARY": "0"},
    "puppeteer": {"PUPPETEER_SKIP_DOWNLOAD": "1", "PUPPETEER_SKIP_CHROMIUM_DOWNLOAD": "1"},
    "playwright": {"PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1"},
    "electron": {"ELECTRON_SKIP_BINARY_DOWNLOAD": "1"},
    "chromedriver": {"CHROMEDRIVER_SKIP_DOWNLOAD": "true"},
    "geckodriver": {"GECKODRIVER_SKIP_DOWNLOAD": "true"},
    "@sentry/cli": {"SENTRYCLI_SKIP_DOWNLOAD": "1"},
    "mongodb-memory-server": {"MONGOMS_DISABLE_POSTINSTALL": "1"},
    "redis-memory-server": {"REDISMS_DISABLE_POSTINSTALL": "1"},
    "husky": {"HUSKY": "0"},
    "simple-git-hooks": {"SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"},
}


def reads(path: str) -> bool:
    folder, name = posixpath.split(path)
    return (name in _READ and may_be_project(folder)) or (
        name == "package.json" and (may_be_project(folder) or may_be_member(folder))
    )


def detect(files: Files) -> Recipe | None:
    folders = holding(files, ["package.json"])
    jobs = workflows.jobs(files) if folders else []
    found: dict[Package, Recipe] = {}
    for folder in folders:
        if len(found) == MAX_PROJECTS or any(folder == each.folder for outer in found for each in outer.members):
            continue
        package = Package(files, folder)
        # Inside a project that has tests, only a lock file marks a package as one that is installed by itself.
        is_inner = any(within(outer.folder, folder) and recipe.check for outer, recipe in found.items())
        if not package.manifest or (is_inner and not any(map(package.has, _LOCK_FILES))):
            continue
        recipe = _recipe(package, jobs)
        if recipe.check or (not folder and (package.dependencies or package.members)):
            found[package] = recipe
    if len(found) > 1:
        for package, recipe in found.items():
            found[package] = replace(recipe, setup=optional(recipe.setup, package.path("package.json")))
    # The first version of a tool counts, and it should be the one that tests need.
    return joined(sorted(found.values(), key=lambda recipe: not recipe.check)) if found else None


def _recipe(package: Package, jobs: Sequence[workflows.Job]) -> Recipe:
    choice = managers.choose(package, jobs)
    checks = node_checks.find(package, choice.manager, jobs)
    node, named_in = versions.node_range(package, checks.jobs, choice.lock_file, choice.tool)
    manifest = package.path("package.json")
    sources = [manifest, choice.lock_file and package.path(choice.lock_file)]
    workflow = [job.path for job in checks.jobs[:1]]
    return Recipe(
        tools=(f"node@{node}", *_other_managers(package, choice), choice.tool),
        setup=(managers.install(package, choice), *_bootstrap(package)),
        env=_variables(package, choice) | dict(checks.env),
        check=checks.commands,
        lock_files=("patches/*.patch", ".yarn/patches/*", ".yarn/releases/*", ".yarnrc", ".pnpmfile.*", "bunfig.toml"),
        origins={
            "tools": listed([named_in, manifest]),
            "setup": listed(sources),
            "env": listed([*sources, *(workflow if checks.env else ())]),
        }
        | ({"check": listed([manifest, *workflow])} if checks.commands else {}),
    )


def _other_managers(package: Package, choice: Choice) -> list[str]:
    """Scripts often call one that the project does not install with, and npm most of all."""
    texts = [text for name, text in package.scripts.items() if re.match(r"(pre)?(test|build)|prepare", name)]
    texts.append(string(package.files.json(package.path("lerna.json")).get("npmClient")))
    called = re.findall(r"(?:^|[&;|] *)(pnpm|yarn)(?= |$)", "\n".join(texts), re.MULTILINE)
    return [name for name in dict.fromkeys(("npm", *called)) if name != choice.manager.name]


def _bootstrap(package: Package) -> tuple[Step, ...]:
    """Before package managers had workspaces, Lerna installed the members."""
    if not any("lerna bootstrap" in script for script in package.scripts.values()):
        return ()
    return optional([Step(run_in(package.folder, "lerna bootstrap"))], "Lerna's packages")


def _variables(package: Package, choice: Choice) -> dict[str, str]:
    programs = package.path("node_modules/.bin").replace("$", "$$")
    env = {} if ":" in programs else {"PATH": f"$PWD/{programs}:$PATH"}
    lock = package.files.text(package.path(choice.lock_file))
    for name, variables in _SKIPPED_BY.items():
        is_locked = any(
            each in lock for each in (f'node_modules/{name}"', f"\n{name}@", f'"{name}@', f" {name}@", f"'{name}@")
        )
        if is_locked or any(name in each.dependencies for each in (package, *package.members)):
            env |= variables
    linker = package.files.yaml(package.path(".yarnrc.yml")).get("nodeLinker", "pnp")
    if choice.manager is BERRY and linker == "pnp":
        # Plug'n'Play loads packages from the cache, so the cache must come to the ticket with the checkout.
        env["YARN_ENABLE_GLOBAL_CACHE"] = "false"
    return env | dict(choice.manager.env)

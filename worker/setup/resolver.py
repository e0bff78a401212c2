"""Puts a recipe together from the config, the repository's own file and detection."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from adapters.git import Git
from rules.validation import suggestion
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.probe import try_out
from worker.settings import WorkerSettings
from worker.setup import detection, git_trees, package_managers
from worker.setup.detection.files import Files
from worker.setup.recipe import Recipe, Step, every_command
from worker.setup.settings import BuildSettings, RecipeSettings
from worker.setup.terminal import Terminal

REPOSITORY_FILE = ".github/signalbox.toml"
CONFIG = "the config"

_KEPT = 200
_UNSEEN = "There is no sandbox, and the operator has not agreed to run the repository's own commands without one."


class RecipeResolver:
    """Those that one process has worked out. Each commit's is kept, so the operator is asked only once."""

    def __init__(self, worker: WorkerSettings, data_dir: Path, engine: Callable[[], Awaitable[Engine]]) -> None:
        self._worker = worker
        self._data_dir = data_dir
        self._engine = engine
        self._known: dict[tuple[str, str], Recipe] = {}
        self._agreed: dict[str, bool] = {}

    async def of(self, git: Git, commit: str, settings: RecipeSettings, terminal: Terminal | None) -> Recipe:
        """`commit` is the base branch's, so that neither a ticket's edits nor a fork's have a say."""
        key = (commit, settings.model_dump_json())
        if (recipe := self._known.get(key)) is None:
            blobs = await git_trees.blobs_of(git, commit)
            paths = [path for path in blobs if path == REPOSITORY_FILE or detection.reads(path)]
            files = await git_trees.read_files(git, commit, blobs, paths)
            recipe = await asyncio.to_thread(combine, settings, files, self._worker)
            self._known = dict([*self._known.items(), (key, recipe)][-_KEPT:])
        if self._worker.sandbox == "none":
            return await self._if_agreed(recipe, combine(settings, Files((), {}), self._worker), terminal)
        return await self._with_usable_image(recipe) if recipe.image != settings.image else recipe

    async def _if_agreed(self, recipe: Recipe, operators: Recipe, terminal: Terminal | None) -> Recipe:
        if (commands := _spelled_out(recipe)) == _spelled_out(operators):
            return recipe
        if recipe.digest not in self._agreed:
            self._agreed[recipe.digest] = terminal is not None and await terminal.confirm(commands)
        return recipe if self._agreed[recipe.digest] else replace(operators, problems=(*recipe.problems, _UNSEEN))

    async def _with_usable_image(self, recipe: Recipe) -> Recipe:
        """An image that the repository names may be private or gone, and then no command at all could run."""
        try:
            engine = await self._engine()
        except SandboxError:
            return recipe  # its first command says so
        try:
            if engine.name == "docker":
                await try_out(engine.name, lambda spec: engine.open(replace(spec, image=recipe.image)), self._data_dir)
        except SandboxError:
            problem = f"The image that {recipe.origins['image']} names cannot be pulled or run, so it is not used."
            return replace(recipe, image=None, problems=(*recipe.problems, problem))
        return recipe


def combine(settings: RecipeSettings, files: Files, worker: WorkerSettings) -> Recipe:
    written = {CONFIG: settings, REPOSITORY_FILE: repository_settings(files)}
    recipe = detection.detect(files)
    if "image" in worker.model_fields_set:  # the operator's choice is better than a guess
        recipe = replace(recipe, image=None)
    for origin, each in reversed(written.items()):
        recipe = _overlaid(recipe, each, origin)
    needed: tuple[str, ...] = ()
    if (setup := next((each.setup for each in written.values() if each.setup is not None), None)) != ():
        named = package_managers.named_in([*every_command(recipe.setup), *recipe.check])
        # Commands that a person wrote get the versions that the project names, of the tools that they call.
        needed = (*(each for each in recipe.tools if setup is None or each.partition("@")[0] in named), *named)
    by_name = {each.partition("@")[0]: each for each in reversed(needed)}
    return replace(
        recipe,
        tools=tuple(each for each in dict.fromkeys(needed) if each in by_name.values()),
        env=_merged(package_managers.env(needed), recipe.env),
        problems=tuple(dict.fromkeys((*files.problems.values(), *recipe.problems))),
    )


def repository_settings(files: Files) -> RecipeSettings:
    """A file with any mistake sets nothing, and `files` has the complaint."""
    try:
        return RecipeSettings.model_validate(files.toml(REPOSITORY_FILE))
    except ValidationError as error:
        first = error.errors()[0]
        key, why = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        if key in BuildSettings.model_fields.keys() - RecipeSettings.model_fields.keys():
            why = "only the operator's config can grant access"
        elif first["type"] == "extra_forbidden":
            why = f"unknown key; {suggestion(key, RecipeSettings.model_fields)}"
        elif first["type"] in ("tuple_type", "string_type", "string_too_short"):
            why = "write text in quotes" + ("" if key in ("image", "env") else ", or a list of such texts")
        lines = enumerate(files.text(REPOSITORY_FILE).split("\n"), 1)
        line = next((number for number, text in lines if text.lstrip(" \t[\"'").startswith(key)), 1)
        files.complain(REPOSITORY_FILE, f"{key}: {why} (at line {line})")
        return RecipeSettings()


def _overlaid(recipe: Recipe, settings: RecipeSettings, origin: str) -> Recipe:
    """Variables and patterns add up, since set-up that was detected needs its own."""
    given = [key for key in ("image", "setup", "check") if getattr(settings, key) is not None]
    origins = {**recipe.origins, **dict.fromkeys(given, origin)}
    for key in ("env", "lock_files"):
        if getattr(settings, key):
            origins[key] = f"{origin}, {origins[key]}" if getattr(recipe, key) and key in origins else origin
    return replace(
        recipe,
        image=settings.image or recipe.image,
        setup=recipe.setup if settings.setup is None else tuple(map(Step, settings.setup)),
        check=recipe.check if settings.check is None else settings.check,
        env=_merged(recipe.env, settings.env),
        lock_files=(*recipe.lock_files, *settings.lock_files),
        origins=origins,
    )


def _merged(lower: Mapping[str, str], higher: Mapping[str, str]) -> dict[str, str]:
    """`PATH = "bin:$PATH"` extends the lower value."""
    merged = dict(lower)
    for name, value in higher.items():
        parts = re.split(rf"(\$\$|\${name}\b|\$\{{{name}\}})", value)
        merged[name] = "".join(
            lower.get(name, part) if position % 2 and part != "$$" else part for position, part in enumerate(parts)
        )
    return merged


def _spelled_out(recipe: Recipe) -> list[str]:
    exports = [f"export {name}={value}" for name, value in recipe.env.items()]
    installs = [f"# install {tool} from its registry, unless it is there" for tool in recipe.tools]
    return [*exports, *installs, *(each for each in every_command(recipe.setup) if each != "true"), *recipe.check]

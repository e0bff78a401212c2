"""Works out a recipe from what a repository has written for other tools. It does no I/O."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import structlog
from pydantic import ValidationError

from adapters.text import one_line, printable, storable
from worker.setup.detection import copilot_and_devcontainer, python, shell, workflows
from worker.setup.detection.files import Files
from worker.setup.detection.go_and_rust import GO, RUST
from worker.setup.detection.joining import joined, optional
from worker.setup.detection.node import project
from worker.setup.detection.python.install import makes_environment
from worker.setup.recipe import Recipe, Step
from worker.setup.settings import BuildSettings

log = structlog.get_logger()


class Detector(Protocol):
    def reads(self, path: str) -> bool: ...

    def detect(self, files: Files) -> Recipe | None:
        """For all of its projects, in whichever folders they are."""


@dataclass(frozen=True)
class Ecosystem:
    name: str
    detector: Detector
    installs: str  # matches a command that does all that the detected set-up would
    is_in_default_image: bool = True


_ECOSYSTEMS = (
    Ecosystem("Python", python, r"\b(uv sync|(poetry|pdm|pipenv) (install|sync)|pip3? install.* (-e|--editable))\b"),
    Ecosystem("Node", project, r"\b((npm|pnpm|yarn|bun) (ci|install|i)|yarn)( +--[\w=-]+)* *($|[\n;&|'])"),
    Ecosystem("Go", GO, r"\bgo mod (download|tidy)\b", is_in_default_image=False),
    Ecosystem("Rust", RUST, r"\bcargo (fetch|build)\b", is_in_default_image=False),
)


def reads(path: str) -> bool:
    """Whether `detect` may want this file's content."""
    readers = (
        workflows.reads,
        shell.reads,
        copilot_and_devcontainer.reads,
        *(each.detector.reads for each in _ECOSYSTEMS),
    )
    return any(wants(path) for wants in readers)


def detect(files: Files) -> Recipe:
    found = {each: recipe for each in _ECOSYSTEMS if (recipe := _tried(each.name, each.detector.detect, files))}
    needs_default_image = any(each.is_in_default_image for each in found)
    for each, recipe in found.items():
        image = None if needs_default_image and not each.is_in_default_image else recipe.image
        setup = optional(recipe.setup, f"The {each.name} code") if len(found) > 1 else recipe.setup
        found[each] = replace(recipe, image=image, setup=setup)
    written, detected = (
        _tried("written", copilot_and_devcontainer.detect, files) or Recipe(),
        joined(list(found.values())),
    )
    recipe = joined([written, detected, Recipe() if detected.check else _make_test(files)])
    # A container's own folders must not hide the project's environment.
    path = {name: value for name, value in joined([detected, written]).env.items() if name == "PATH"}
    recipe = replace(
        recipe,
        setup=_runnable(_declared_first(written.setup, found)),
        env=_fit_for_a_sandbox({**recipe.env, **path}),
        check=tuple(map(storable, recipe.check)),
    )
    origins = {key: paths for key, paths in recipe.origins.items() if getattr(recipe, key)}
    if written.image:
        origins["image"] = written.origins["image"]
    return replace(recipe, origins=origins, problems=tuple(files.problems.values()))


def _tried(name: str, detect: Callable[[Files], Recipe | None], files: Files) -> Recipe | None:
    """A manifest in a shape that nobody foresaw must not stop every ticket of its repository."""
    try:
        return detect(files)
    except Exception as error:
        log.exception("recipe.detection_failed", part=name)
        files.complain(f"The {name} set-up", f"{type(error).__name__}: {error}")
        return None


def _declared_first(written: tuple[Step, ...], found: dict[Ecosystem, Recipe]) -> tuple[Step, ...]:
    """Written steps often need root or the open network. So an ecosystem's detected steps are the fallback of the
    step that installs it, and run anyway if no step does.
    """
    if not written:
        return tuple(step for recipe in found.values() for step in recipe.setup)
    if not found:
        return (*(_best_effort(step) for step in written[:-1]), written[-1])
    before = [step for recipe in found.values() for step in recipe.setup if makes_environment(step)]
    waiting = {each: tuple(step for step in recipe.setup if step not in before) for each, recipe in found.items()}
    steps, after = [], []
    for step in written:
        installed = [each for each in waiting if re.search(each.installs, step.command)]
        fallback = tuple(detected for each in installed for detected in waiting[each])
        note = "The repository's own install command failed, so the detected set-up ran in its place."
        steps.append(Step(step.command, fallback, note) if fallback else _best_effort(step))
        for each in installed:
            detected = waiting.pop(each)
            if any("-m pytest" in check for check in found[each].check):  # it may have left out the tests' needs
                after.append(Step("python3 -c 'import pytest'", detected))
    return (*before, *steps, *after, *(step for detected in waiting.values() for step in detected))


def _best_effort(step: Step) -> Step:
    command = one_line(printable(step.command), 80).replace("`", "'")
    return Step(step.command, (Step("true"),), f"The repository's set-up command `{command}` failed, and was left out.")


def _make_test(files: Files) -> Recipe:
    path = shell.makefile(files, "")
    has_target = "test" in shell.targets(files.text(path))
    return Recipe(check=("make test",), origins={"check": path}) if has_target else Recipe()


def _runnable(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """JSON and YAML can spell a NUL, which no command can hold."""
    return tuple(Step(storable(each.command), _runnable(each.fallback), storable(each.note)) for each in steps)


def _fit_for_a_sandbox(env: dict[str, str]) -> dict[str, str]:
    """Leaves out what the config would be refused for, such as HOME or a credential."""
    kept: dict[str, str] = {}
    for name, value in sorted(env.items(), key=lambda each: each[0] != "PATH"):
        try:
            kept = BuildSettings(env=kept | {name: value}).env
        except ValidationError:
            continue
    return kept

"""The set-up that a repository has written for GitHub's Copilot, or for a development container."""

import json
import re
import shlex
from collections.abc import Iterable

from worker.setup.detection import workflows
from worker.setup.detection.files import Files, items, string, strings, table
from worker.setup.detection.projects import run_in
from worker.setup.recipe import Recipe, Step

_COPILOT = "copilot-setup-steps"
_DEVCONTAINER = re.compile(r"\.devcontainer\.json|\.devcontainer/([^/]+/)?devcontainer\.json")
_HOOKS = ("onCreateCommand", "updateContentCommand", "postCreateCommand")
_STRING = r'("(?:[^"\\\n]|\\.)*")'
# An image that gets its language from a feature lacks it here, since nothing builds the container.
_LANGUAGE_FEATURE = re.compile(r"/(python|node|go|rust)(:|$)")


def reads(path: str) -> bool:
    return _DEVCONTAINER.fullmatch(path) is not None


def detect(files: Files) -> Recipe:
    """Each key comes from Copilot's file if that gives it. It never has checks."""
    both = [_copilot(files), _devcontainer(files)]
    image, setup, env = (
        next((each for each in both if getattr(each, key)), Recipe()) for key in ("image", "setup", "env")
    )
    origins = {
        key: each.origins[key] for key, each in {"image": image, "setup": setup, "env": env}.items() if each.origins
    }
    return Recipe(image=image.image, setup=setup.setup, env=env.env, origins=origins)


def _copilot(files: Files) -> Recipe:
    job = next((each for each in workflows.jobs(files) if each.name == _COPILOT and f"/{_COPILOT}." in each.path), None)
    if job is None:
        return Recipe()
    container = table(files.yaml(job.path), "jobs", _COPILOT).get("container")
    image = string(table(container).get("image", container))
    steps = [step for step in job.steps if step.run and "${{" not in step.run + step.folder]
    shared = (
        {
            name: value
            for name, value in job.steps[0].env.items()
            if all(each.env.get(name) == value for each in job.steps)
        }
        if job.steps
        else {}
    )
    commands = []
    for step in steps:
        own = {name: value for name, value in step.env.items() if name not in shared and name.isidentifier()}
        own |= dict.fromkeys(re.findall(r"GITHUB_(?:ENV|PATH|OUTPUT|STEP_SUMMARY)", step.run), "/dev/null")
        # GitHub runs a step in bash, and stops at its first failure.
        is_plain = not re.search(r"[\n;|&\[<(#]|source ", step.run)
        command = step.run if is_plain else f"bash -ec {shlex.quote(step.run)}"
        exports = "".join(f"export {name}={shlex.quote(value)} && " for name, value in own.items())
        commands.append(exports + run_in(step.folder, command))
    env = {name: re.sub(r"\$(?!PWD)", "$$", value) for name, value in shared.items()}
    return _recipe(job.path, image, commands, env)


def _devcontainer(files: Files) -> Recipe:
    path = min(filter(reads, files.paths), key=lambda path: (path.count("/"), path), default="")
    settings = files.parse(path, _json_with_comments)
    commands = []
    for hook in map(settings.get, _HOOKS):
        for command in table(hook).values() or [hook]:
            text = shlex.join(strings(command)) if items(command) else string(command)
            commands.append(_substituted(text.strip()))
    variables = table(settings, "containerEnv") | table(settings, "remoteEnv")
    env = {name: value for name, raw in variables.items() if (value := _substituted(string(raw), is_value=True))}
    is_whole = not any(map(_LANGUAGE_FEATURE.search, table(settings, "features")))
    return _recipe(path, string(settings.get("image")) if is_whole else "", filter(None, commands), env)


def _recipe(path: str, image: str, commands: Iterable[str], env: dict[str, str]) -> Recipe:
    return Recipe(
        image=image if re.fullmatch(r"\w[\w./:@-]*", image) else None,
        setup=tuple(map(Step, commands)),
        env=env,
        origins=dict.fromkeys(("image", "setup", "env"), path),
    )


def _substituted(text: str, *, is_value: bool = False) -> str:
    """The developer's own variables are not here, so they take their defaults."""
    text = re.sub(r"\$(?!\{)", "$$", text) if is_value else text
    text = re.sub(r"\$\{(container|local)WorkspaceFolder\}|(?<![\w/])/workspaces/[\w.-]+", "$PWD", text)
    text = re.sub(r"\$\{localEnv:\w+:?([^}]*)\}", r"\1", text)
    return re.sub(r"\$\{containerEnv:(\w+)[^}]*\}", r"$\1", text)


def _json_with_comments(text: str) -> object:
    """Line breaks stay, so that an error names the right line."""
    text = re.sub(
        rf"{_STRING}|//[^\n]*|/\*.*?\*/", lambda found: found[1] or "\n" * found[0].count("\n"), text, flags=re.DOTALL
    )
    return json.loads(re.sub(rf"{_STRING}|,(?=\s*[\]}}])", lambda found: found[1] or "", text))

"""Makes one recipe of several projects' recipes."""

from collections.abc import Iterable, Sequence

from worker.setup.recipe import Recipe, Step


def joined(recipes: Sequence[Recipe]) -> Recipe:
    """The first to give an image or a variable counts, except that every project's folders go on PATH."""
    env = {name: value for recipe in reversed(recipes) for name, value in recipe.env.items()}
    if "PATH" in env:
        folders = _once(each for recipe in recipes for each in recipe.env.get("PATH", "$PATH").split(":"))
        env["PATH"] = ":".join(sorted(folders, key=lambda each: each == "$PATH"))
    keys = _once(key for recipe in recipes for key in recipe.origins)
    return Recipe(
        image=next((recipe.image for recipe in recipes if recipe.image), None),
        tools=_once(tool for recipe in recipes for tool in recipe.tools),
        setup=tuple(step for recipe in recipes for step in recipe.setup),
        env=env,
        check=_once(command for recipe in recipes for command in recipe.check),
        lock_files=_once(pattern for recipe in recipes for pattern in recipe.lock_files),
        origins={
            key: listed(path for each in recipes for path in each.origins.get(key, "").split(", ")) for key in keys
        },
    )


def optional(steps: Sequence[Step], what: str) -> tuple[Step, ...]:
    """The same steps, except that set-up goes on, with a note, where they and their fallbacks fail."""
    return tuple(
        Step(step.command, optional(step.fallback, what), step.note)
        if step.fallback
        else Step(step.command, (Step("true"),), f"{what} could not be set up.")
        for step in steps
    )


def listed(paths: Iterable[str]) -> str:
    """As `Recipe.origins` has them."""
    return ", ".join(_once(filter(None, paths)))


def _once(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))

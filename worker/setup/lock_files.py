"""Which files decide what set-up installs."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import translate
from pathlib import Path

from worker import files
from worker.files import FileRefused
from worker.setup.recipe import Recipe, every_command

_USUAL = """
    requirements*.txt *-requirements.txt constraints*.txt requirements/*.txt pyproject.toml setup.py setup.cfg uv.lock
    uv.toml poetry.lock pdm.lock Pipfile Pipfile.lock pylock*.toml .python-version
    package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml pnpm-workspace.yaml bun.lock bun.lockb
    .npmrc .yarnrc .yarnrc.yml go.mod go.sum go.work go.work.sum Cargo.toml Cargo.lock Gemfile Gemfile.lock
    composer.json composer.lock pom.xml build.gradle build.gradle.kts gradle.lockfile
""".split()  # noqa: SIM905
_MAX_BYTES = 100_000_000


def paths_named_in(commands: Iterable[str]) -> set[str]:
    return {os.path.normpath(word) for word in re.findall(r"[\w./@+-]+", " ".join(commands))}


class LockFiles:
    def __init__(self, recipe: Recipe) -> None:
        patterns = "|".join(map(translate, (*_USUAL, *recipe.lock_files)))
        self._pattern = re.compile(f"(?:.*/)?(?:{patterns})")
        # So that `sh scripts/install.sh` runs again when that script changes.
        self._named = paths_named_in(every_command(recipe.setup))

    def among(self, blobs: Mapping[str, str]) -> dict[str, str]:
        return {path: blob for path, blob in blobs.items() if self._is_one(path)}

    def fingerprint(self, checkout: Path, known: Iterable[str]) -> str:
        """Of those that are `known`, and of any new one at the top. It needs no git, so a sandbox may be open."""
        digest = hashlib.sha256()
        for path in sorted({*known, *(each.name for each in checkout.iterdir() if self._is_one(each.name))}):
            with suppress(FileRefused):
                digest.update(hashlib.sha256(files.read(checkout, path, limit=_MAX_BYTES)).digest() + os.fsencode(path))
        return digest.hexdigest()

    def _is_one(self, path: str) -> bool:
        return path in self._named or self._pattern.match(path) is not None

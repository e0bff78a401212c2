"""The manifests beside the config. One that differs may have been edited on purpose, so it is kept and used."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from signalbox.config.text_files import decode
from signalbox.errors import Problem
from signalbox.init import files

Manifest = dict[str, Any]


@dataclass(frozen=True)
class ManifestFile:
    path: Path
    content: Manifest

    @property
    def public_url(self) -> str | None:
        """The config does not hold it, so a later run finds it here."""
        found = re.search(r'"(https://[^"]+)/webhooks/\w+"', json.dumps(self.content))
        return found[1] if found else None


@dataclass(frozen=True)
class ManifestFiles:
    folder: Path
    public_url: str | None
    force: bool
    may_ask: bool

    def write(self, name: str, build: Callable[[str | None], Manifest]) -> ManifestFile:
        path = self.folder / name
        existing = self._read(path)
        wanted = ManifestFile(path, build(self.public_url or (existing.public_url if existing else None)))
        if existing == wanted:
            files.report("Kept", path)
            return wanted
        if existing and not self._may_replace(path):
            if self.public_url not in (None, existing.public_url):
                raise Problem(f"{path} does not hold that --public-url; replace it with --force")
            files.report("Kept", path, "it differs from what the config needs, and --force replaces it")
            return existing
        verb = "Replaced" if path.exists() else "Wrote"
        files.write(path, f"{json.dumps(wanted.content, indent=2)}\n".encode(), "wb")
        note = "an app that exists already must be changed in its own settings too"
        files.report(verb, path, note if existing else "")
        return wanted

    def _may_replace(self, path: Path) -> bool:
        question = f"{files.shown(path)} differs from what the config needs. Replace it?"
        return self.force or (self.may_ask and typer.confirm(question))

    def _read(self, path: Path) -> ManifestFile | None:
        if (content := files.content_of(path)) is None:
            return None
        try:
            manifest = json.loads(decode(content, path))
            if not isinstance(manifest, dict):
                raise ValueError("not an object")
        except (ValueError, Problem) as error:
            if self.force:
                return None
            raise Problem(f"{path} is not a manifest ({error}); mend it, or replace it with --force") from None
        return ManifestFile(path, manifest)

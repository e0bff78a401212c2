"""Listing, searching, forgetting, exporting and importing, as the operator, who sees every namespace."""

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from adapters.llm.embedders import open_embedder
from adapters.text import counted
from rules.validation import REPO_NAME
from signalbox.config import text_files
from signalbox.config.model import Config
from signalbox.errors import Problem
from signalbox.memory import markdown
from signalbox.render import display
from tickets.db.ledger import Ledger, Refusal
from tickets.memory import facts, importing, lapsing
from tickets.memory.importing import Changes, MemoryFile
from tickets.memory.tables import Fact, Namespace
from worker.memory.search import Search

_MAX_FILE_MB = 20


@dataclass(frozen=True)
class Memory:
    config: Config
    ledger: Ledger
    repo: str | None
    as_json: bool

    def show_all(self) -> None:
        self._print(self._known(), f"No facts{f' for {self.repo}' if self.repo else ''} yet.")

    def search(self, query: str, limit: int) -> None:
        self._print(asyncio.run(self._ranked(query))[:limit], "No fact matches.")

    def forget(self, names: Sequence[str]) -> None:
        wanted = set(map(_fact_name, names))
        if self.repo and (elsewhere := wanted - {fact.name for fact in self._known()}):
            raise Problem(f"{self.repo} has no fact {', '.join(sorted(elsewhere))}, so nothing was forgotten")
        forgotten = self.ledger.commit(facts.forget, wanted)
        if self.as_json:
            self._print(forgotten, "")
        else:
            display.say("\n".join(f"Forgot {fact.name}: {fact.text}" for fact in forgotten))

    def export(self, file: Path | None, *, force: bool) -> None:
        known = self._known()
        content = markdown.written(known, self.ledger.query(lapsing.lapsed, known)).encode()
        if file is None:
            if self.as_json:
                raise Problem("an export is Markdown; give a FILE, or use `signalbox memory --json`")
            sys.stdout.buffer.write(content)
            return
        try:
            # For its owner alone, since it can hold what was said in private.
            with open(file, "wb" if force else "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
                output.write(content)
        except FileExistsError:
            raise Problem(f"{file} exists, and may hold edits; import it first, or give --force") from None
        except OSError as error:
            raise Problem(f"cannot write {file}: {error.strerror}") from None
        if self.as_json:
            display.print_json({"file": str(file), "facts": len(known)})
        else:
            display.say(f"Wrote {counted(len(known), 'fact')} to {file}.")

    def import_file(self, file: Path, memory_file: MemoryFile, *, prune: bool, dry_run: bool) -> None:
        cap = self.config.memory.facts_per_repo
        try:
            changes = self.ledger.commit(importing.import_facts, memory_file, cap, prune=prune, dry_run=dry_run)
        except Refusal as refusal:
            raise Problem(f"{file}: {refusal}. Nothing was imported.") from None
        if self.as_json:
            display.print_json(asdict(changes))
        else:
            _print_changes(changes, dry_run=dry_run)

    def _known(self) -> list[Fact]:
        return self.ledger.query(facts.known, Fact.repo == self.repo if self.repo else None)

    async def _ranked(self, query: str) -> list[Fact]:
        settings = self.config.models.embedding
        embedder = open_embedder(settings, self.config.data_dir) if settings else None
        try:
            return await Search(self.ledger, embedder, self.config.memory.similarity).rank(query, self._known())
        finally:
            if embedder:
                await embedder.close()

    def _print(self, found: Sequence[Fact], if_none: str) -> None:
        lapsed = self.ledger.query(lapsing.lapsed, found)
        if self.as_json:
            display.print_json([_report(fact, fact.name in lapsed) for fact in found])
        elif found:
            rows = [
                (
                    fact.name,
                    markdown.heading(fact.namespace),
                    markdown.LAPSED if fact.name in lapsed else f"{fact.confidence:.2f}",
                    " ".join(fact.sources),
                    fact.text,
                )
                for fact in found
            ]
            display.print_facts(rows)
            if lapsed:
                display.say("A lapsed fact is about a sandbox or recipe that has since changed, and is not recalled.")
        else:
            display.say(if_none)


def repo_named(given: str | None) -> str | None:
    """As `ask --repo` reads it, except that a folder of the same name does not hide a repository on GitHub."""
    if given is None:
        return None
    if REPO_NAME.fullmatch(given):
        return given.lower()
    folder = Path(given).expanduser().resolve()
    if not (given.startswith(("/", "~", ".")) or (given and folder.is_dir())):
        raise Problem(f'"{given}" is not a repository; --repo takes OWNER/NAME, or a folder such as ./project')
    return str(next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder))


def read_memory_file(file: Path, repo: str | None) -> MemoryFile:
    try:
        with file.open("rb") as source:
            content = source.read((_MAX_FILE_MB << 20) + 1)
    except OSError as error:
        raise Problem(f"cannot read {file}: {error.strerror}") from None
    if len(content) > _MAX_FILE_MB << 20:
        raise Problem(f"{file} is over {_MAX_FILE_MB} MB; import one repository at a time")
    memory_file = markdown.read(text_files.decode(content, file), str(file), Namespace(repo) if repo else None)
    if repo is None:
        return memory_file
    namespaces = {namespace for namespace in memory_file.namespaces if namespace.repo == repo}
    if not namespaces:
        raise Problem(f"{file} has nothing for {repo}; check --repo, or leave it out")
    return MemoryFile(
        [entry for entry in memory_file.entries if entry.namespace in namespaces], namespaces, memory_file.as_of
    )


def _fact_name(given: str) -> str:
    match = re.fullmatch(r"(?:f-)?([0-9a-f]{8})", given.strip().lower())
    if match is None:
        raise Problem(f'"{given}" is not a fact\'s id; `signalbox memory search` gives one like F-1a2b3c4d')
    return f"F-{match[1]}"


def _report(fact: Fact, has_lapsed: bool) -> dict[str, object]:
    return {
        "id": fact.name,
        "text": fact.text,
        "repo": fact.repo,
        "audience": fact.audience,
        "private": fact.is_private,
        "confidence": fact.confidence,
        "source": fact.sources[0],
        "confirmed_by": fact.sources[1:],
        "learned_at": fact.learned_at.isoformat(),
        "lapsed": has_lapsed,
    }


def _print_changes(changes: Changes, *, dry_run: bool) -> None:
    kinds = {kind.replace("_", " "): texts for kind, texts in asdict(changes).items() if texts}
    for kind, texts in kinds.items():
        if kind != "unchanged":
            display.say("\n".join(f"{kind}: {text}" for text in texts))
    counts = ", ".join(f"{len(texts):,} {kind}" for kind, texts in kinds.items()) or "The file has no facts"
    display.say(f"{counts}.{' This was a dry run, so nothing is stored.' if dry_run else ''}", "bold")
    if changes.left_out:
        display.say("What the file leaves out is still remembered; --prune forgets it.")
    if changes.still_forgotten:
        display.say("To bring a forgotten fact back, remove the comment from its line.")

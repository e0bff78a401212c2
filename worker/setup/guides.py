"""What a repository has written for its contributors, as the base branch has it, whatever the checkout says."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from adapters.git import Git
from adapters.redaction import redact
from adapters.text import head_and_tail
from rules.guides import AT_TOP, IMPORT, NAMES, TEMPLATE, imported_by
from worker.setup import git_trees

MAX_INSTRUCTION_CHARS = 32_000
"""Tools: one guide, such as `AGENTS.md`, as the worker reads it. A small window cuts it further."""
MAX_FILES = 20
"""Tools: the guides of one folder, with the files that they import."""
_MAX_TEMPLATES = 5
_KEPT = 32  # commits
_SHORTEST_REPEAT = 60  # a shorter paragraph, such as a heading, may well stand in two guides

Texts = dict[str, str]  # by path


@dataclass(frozen=True)
class Guides:
    commit: str = ""
    top: tuple[tuple[str, str], ...] = ()  # paths and texts
    folders: frozenset[str] = frozenset()  # that have guides of their own
    templates: tuple[tuple[str, str], ...] = ()  # for pull requests

    @classmethod
    async def of(cls, git: Git, commit: str) -> "Guides":
        if commit not in _known:
            blobs = await git_trees.blobs_of(git, commit)
            top = _distinct(await _read(git, commit, blobs, AT_TOP), ())
            folders = {posixpath.dirname(path) for path in blobs if posixpath.basename(path) in NAMES}
            templates = await _read(git, commit, blobs, _templates(blobs), imports=False)
            usable = tuple((path, text) for path, text in templates.items() if text)
            _known[commit] = cls(commit, tuple(top.items()), frozenset(folders - {""}), usable)
            if len(_known) > _KEPT:
                del _known[next(iter(_known))]
        return _known[commit]

    async def in_folder(self, git: Git, folder: str) -> Texts:
        """Without what the guides at the top have said."""
        blobs = await git_trees.blobs_of(git, self.commit)
        found = await _read(git, self.commit, blobs, [f"{folder}/{name}" for name in NAMES])
        return _distinct(found, (text for _, text in self.top))


_known: dict[str, Guides] = {}


def _templates(paths: Iterable[str]) -> tuple[str, ...]:
    """The one that GitHub fills in, or else those that it lets an author choose from."""
    found = [match for path in paths if (match := TEMPLATE.fullmatch(path))]
    found.sort(key=lambda match: (".github/", "", "docs/").index(match[1].lower()))
    default = [match[0] for match in found if not match[2]]
    return tuple(default[:1] or [match[0] for match in found[:_MAX_TEMPLATES]])


async def _read(git: Git, commit: str, blobs: git_trees.Blobs, paths: Sequence[str], *, imports: bool = True) -> Texts:
    texts: Texts = {}
    while paths := [path for path in dict.fromkeys(paths) if path in blobs and path not in texts]:
        paths, wanted = paths[: MAX_FILES - len(texts)], []
        files = await git_trees.read_files(git, commit, blobs, paths)
        for path in paths:
            text = files.text(path).strip()
            texts[path] = text = "" if "\0" in text else head_and_tail(redact(text), MAX_INSTRUCTION_CHARS)
            wanted += imported_by(path, text) if imports else []
        paths = wanted
    return texts


def _distinct(texts: Texts, earlier: Iterable[str]) -> Texts:
    """Guides for different agents are often links to each other, or copies under another heading."""
    said, kept = {paragraph for text in earlier for paragraph in text.split("\n\n")}, {}
    for path, text in texts.items():
        paragraphs = text.split("\n\n")
        if any(IMPORT.sub("", each).strip() for each in paragraphs if each not in said):
            kept[path] = "\n\n".join(each for each in paragraphs if each not in said or len(each) < _SHORTEST_REPEAT)
            said.update(paragraphs)
    return kept

"""A used skill as the model reads it: in parts, if one result cannot hold it."""

from collections.abc import Iterator, Sequence

from adapters.redaction import redact
from adapters.text import one_line, printable
from tickets.runs.quoting import quoted
from worker.skills.skill import Skill
from worker.skills.unpacking import Unpacked

_FRAME_BYTES = 300  # the tag, and the line that leads to the next part
_NAMED_FILES = 20


def parts(skill: Skill, unpacked: Unpacked, room: int) -> list[str]:
    name = skill.document.name
    text = redact("\n\n".join([skill.document.procedure, *_notes(unpacked)]))
    escaped = quoted("task", text).split("\n")[1:-1]  # first, since escaping makes it longer
    pages = list(_pages(escaped, max(room - _FRAME_BYTES, _FRAME_BYTES)))
    whole = []
    for number, page in enumerate(pages, 1):
        onward = f"\n[Part {number} of {len(pages)}. Before you start, call use_skill again with part={number + 1}.]"
        whole.append(f'<task skill="{name}">\n{page}\n</task>{onward if number < len(pages) else ""}')
    return whole


def _notes(unpacked: Unpacked) -> Iterator[str]:
    if unpacked.copied:
        yield f"This skill's paths are relative to $SCRATCH/{unpacked.folder}/, which has: {_named(unpacked.copied)}"
    if unpacked.left_out:
        yield f"Not copied: {_named(unpacked.left_out)}"


def _named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED_FILES} more" if len(paths) > _NAMED_FILES else ""
    return ", ".join(one_line(printable(path), 200) for path in paths[:_NAMED_FILES]) + more


def _pages(lines: Sequence[str], limit: int) -> Iterator[str]:
    """Breaks within a line only if that line alone is longer than a page."""
    rest = "\n".join(lines).encode()
    while len(rest) > limit:
        end = rest.rfind(b"\n", 0, limit)
        page = rest[: end if end > 0 else limit].decode(errors="ignore")
        yield page
        rest = rest[len(page.encode()) :].removeprefix(b"\n")
    yield rest.decode()

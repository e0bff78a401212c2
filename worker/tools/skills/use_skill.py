"""Offered when there is a usable skill. The model is also shown each skill's name and description."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import structlog
from pydantic import Field, PositiveInt
from sqlalchemy.orm import Session

from adapters.redaction import redact
from adapters.text import counted, one_line, printable
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import Ticket
from tickets.runs.quoting import quoted
from worker.skills import audit_entries, catalog
from worker.skills.skill import Skill
from worker.skills.unpacking import Unpacked, unpack
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome

log = structlog.get_logger()

_FRAME_BYTES = 300  # the tag, and the line that leads to the next part
_NAMED_FILES = 20


class UseSkill(Tool):
    """First get the procedure for:"""

    name = "use_skill"
    aliases = "skill activate_skill"
    argument_aliases = ("name: skill",)
    skill: str = Field(alias="name")
    part: PositiveInt = 1

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        if not (skills := await _usable(context)):
            return []
        spec = cls.spec()
        if all(len(skill.content) < context.room // 2 for skill in skills):  # then each has only one part
            spec = replace(spec, parameters=spec.parameters | {"properties": {"name": {"type": "string"}}})
        return [Offer(replace(spec, description=f"{spec.description}\n{catalog.listing(skills)}"), cls.call)]

    async def run(self, context: ToolContext) -> Outcome:
        skills, wanted = await _usable(context), self.skill.strip().lower()
        skill = next((each for each in skills if each.document.name == wanted), None)
        if skill is None:
            lead = "There is no such skill. There are:\n" if wanted else ""
            return Outcome(lead + catalog.whole_listing(skills), failed=bool(wanted))
        unpacked = await unpack(skill, context.environment.workspace.scratch)
        parts = _parts(skill, unpacked, context.room)
        if self.part > len(parts):
            raise Refusal(f"{wanted} has only {counted(len(parts), 'part')}.")

        def record(db: Session, ticket: Ticket) -> None:
            details = {"source": skill.source, "sha256": unpacked.sha256, "part": self.part if parts[1:] else None}
            audit.record(db, ticket, audit.WORKER, "skill.used", skill=wanted, **details)

        return Outcome(parts[self.part - 1], effect=record)


async def _usable(context: ToolContext) -> list[Skill]:
    ticket = context.ticket
    base = (context.environment.workspace.git, ticket.checkout.instructions) if ticket.checkout else None
    found = await catalog.gather(context.deps.config.skills, base)
    if found.skipped:
        for details in await context.deps.ledger.write(audit_entries.note_skipped, ticket, found.skipped):
            log.warning("skill.skipped", ticket=ticket.name, **details)
    needed = {need for skill in found.skills for need in skill.document.needs}
    met = {need for need in needed if await _has(need, context)}
    return [skill for skill in found.skills if met.issuperset(skill.document.needs)]


async def _has(need: str, context: ToolContext) -> bool:
    if need == "mcp":  # from the config, so that no server is started just to list skills
        return bool(context.deps.config.mcp and (context.rule is None or context.rule.mcp))
    tool = next((each for each in Tool.__subclasses__() if getattr(each, "name", None) == need), None)
    return tool is UseSkill or (tool is not None and bool(await tool.offers(context)))


def _parts(skill: Skill, unpacked: Unpacked, room: int) -> list[str]:
    """As the model reads it: in several, if one result cannot hold it."""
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

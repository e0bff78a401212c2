"""Offered when there is a usable skill. The model is also shown each skill's name and description."""

from dataclasses import replace

import structlog
from pydantic import Field, PositiveInt
from sqlalchemy.orm import Session

from adapters.text import counted
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import Ticket
from worker.skills import audit_entries, catalog, paging
from worker.skills.skill import Skill
from worker.skills.unpacking import unpack
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome

log = structlog.get_logger()


class UseSkill(Tool):
    """Get a procedure, before work that it covers."""

    name = "use_skill"
    skill: str = Field(alias="name")
    part: PositiveInt = 1

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        if not (skills := await _usable(context)):
            return []
        spec = cls.spec()
        return [Offer(replace(spec, description=f"{spec.description}\n{catalog.listing(skills)}"), cls.call)]

    async def run(self, context: ToolContext) -> Outcome:
        skills, wanted = await _usable(context), self.skill.strip().lower()
        skill = next((each for each in skills if each.document.name == wanted), None)
        if skill is None:
            lead = "There is no such skill. There are:\n" if wanted else ""
            return Outcome(lead + catalog.whole_listing(skills), failed=bool(wanted))
        unpacked = await unpack(skill, context.environment.workspace.scratch)
        parts = paging.parts(skill, unpacked, context.room)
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

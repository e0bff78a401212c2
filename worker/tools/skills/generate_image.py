"""Offered when the config has `[skills.images]`."""

import asyncio
import re
from functools import partial

from pydantic import Field

from adapters.llm import images
from adapters.llm.images import ImageFailure
from tickets.budgets import daily, usage
from tickets.db.ledger import Refusal
from worker import files
from worker.files import FileRefused
from worker.skills import audit_entries
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome


class GenerateImage(Tool):
    """Draw a picture with an image model, and save it at `path` in $SCRATCH. `size` is like 1024x1024."""

    name = "generate_image"
    prompt: str = Field(min_length=1, max_length=4_000)
    path: str
    size: str = Field("", max_length=20)

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return context.deps.config.skills.images is not None

    async def run(self, context: ToolContext) -> Outcome:
        settings = context.deps.config.skills.images
        assert settings
        root, rest = context.locate(self.path)
        if root != context.environment.workspace.scratch or not rest.rpartition("/")[2]:
            raise Refusal("Give a file in $SCRATCH, such as $SCRATCH/out/cover.png.")
        if settings.problem:
            raise Refusal(f"No image was made: {settings.problem}.")
        if not await context.deps.ledger.read(daily.may_spend, context.deps.live_config, context.ticket.id):
            raise Refusal("No image was made: the budget is spent.")
        await context.deps.ledger.write(audit_entries.reserve_image, context.ticket, settings.name, settings.per_ticket)
        try:
            picture = await images.generate(settings, self.prompt, self.size)
        except ImageFailure as failure:
            charge = partial(usage.charge, usage=failure.usage, purpose="image") if failure.usage else None
            return Outcome(f"No image was made. {failure}", failed=True, effect=charge)
        charge = partial(usage.charge, usage=picture.usage, purpose="image")
        rest = re.sub(r"(?i)\.(png|jpe?g|webp)$", "", rest) + picture.suffix
        try:
            await asyncio.to_thread(files.write, root, rest, picture.content)
        except FileRefused as error:
            return Outcome(f"The image was made, but not saved. {error}", failed=True, effect=charge)
        return Outcome(f"Saved $SCRATCH/{rest} ({len(picture.content):,} bytes).", effect=charge)

"""The tools that one run is offered, and what becomes of their errors and their long results."""

import asyncio
import hashlib
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from typing import Self

from adapters.crash_points import crash_point
from adapters.git import GitError
from adapters.llm.messages import ToolCall, ToolSpec
from adapters.redaction import redact
from tickets.db.ledger import Refusal
from worker import files, tools
from worker.context.window import cut
from worker.files import FileRefused
from worker.sandbox.base import SandboxError
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome


@cache
def every_tool() -> list[type[Tool]]:
    modules = {import_module(each.name).__name__ for each in walk_packages(tools.__path__, f"{tools.__name__}.")}
    return sorted((tool for tool in Tool.__subclasses__() if tool.__module__ in modules), key=lambda tool: tool.name)


class Toolbox:
    def __init__(self, offers: Collection[Offer]) -> None:
        self._offers = {offer.spec.name: offer for offer in offers}

    @classmethod
    async def of(cls, context: ToolContext) -> Self:
        return cls([offer for tool in every_tool() for offer in await tool.offers(context)])

    @property
    def specs(self) -> list[ToolSpec]:
        return [offer.spec for offer in self._offers.values()]

    def for_task(self, names: Collection[str] | None) -> "Toolbox":
        allowed = {name: offer for name, offer in self._offers.items() if not offer.is_for_lead}
        if unknown := sorted(set(names or ()) - allowed.keys()):
            raise Refusal(f"A sub-agent cannot have {', '.join(unknown)}. It can have: {', '.join(allowed)}.")
        return Toolbox([offer for name, offer in allowed.items() if names is None or name in names])

    async def use(self, call: ToolCall, context: ToolContext) -> Outcome:
        try:
            outcome = await self._offer(call, context).run(call.arguments, context)
            crash_point(f"{call.name}.after_run")
        except (Refusal, FileRefused, SandboxError, GitError) as error:
            outcome = Outcome(str(error), failed=True)
        await asyncio.to_thread(context.environment.workspace.masks.note, outcome.text)
        if len(outcome.text.encode(errors="replace")) <= context.room:
            return outcome
        return replace(outcome, text=await asyncio.to_thread(_spilled, outcome.text, context))

    def _offer(self, call: ToolCall, context: ToolContext) -> Offer:
        if call.fault:
            raise Refusal(call.fault)
        if call.name not in self._offers:
            whose = f'This ticket (scope "{context.mandate.scope}")' if context.delegate else "This task"
            raise Refusal(f"{whose} has no tool {call.name}. It has: {', '.join(self._offers)}.")
        return self._offers[call.name]


def _spilled(text: str, context: ToolContext) -> str:
    text = redact(text)  # before the cut, which could halve a secret
    whole = cut(text, files.MAX_FILE_BYTES - 1_000).encode(errors="replace")[: files.MAX_FILE_BYTES]
    path = f"output/{hashlib.sha256(whole).hexdigest()[:10]}.txt"  # by content, so that a loop still shows as one
    try:
        files.write(context.environment.workspace.scratch, path, whole)
    except FileRefused as error:
        return f"[This is cut, and the rest could not be saved: {error}]\n{cut(text, context.room)}"
    return f"[This is cut. Read or search the rest in $SCRATCH/{path}]\n{cut(text, context.room)}"

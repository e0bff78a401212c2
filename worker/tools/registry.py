"""The tools that one run is offered, and what becomes of their errors and their long results."""

import asyncio
import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from typing import Self

from adapters.crash_points import crash_point
from adapters.git import GitError
from adapters.llm.messages import Reply, ToolCall, ToolSpec
from adapters.redaction import redact
from tickets.db.ledger import Refusal
from worker import files, tools
from worker.context.window import cut
from worker.files import FileRefused
from worker.sandbox.base import SandboxError
from worker.tools import other_agents
from worker.tools.arguments import fitted, parsed, squeezed
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome


@cache
def every_tool() -> list[type[Tool]]:
    modules = {import_module(each.name).__name__ for each in walk_packages(tools.__path__, f"{tools.__name__}.")}
    return sorted((tool for tool in Tool.__subclasses__() if tool.__module__ in modules), key=lambda tool: tool.name)


@cache
def _by_name() -> dict[str, type[Tool]]:
    return {squeezed(name): tool for tool in every_tool() for name in (tool.name, *tool.aliases.split())}


def _own_name(name: str) -> str:
    """Of the tool that does what another agent's tool of that name does."""
    tool = _by_name().get(squeezed(name))
    return tool.name if tool else other_agents.NAMES.get(squeezed(name), name)


class Toolbox:
    def __init__(self, offers: Collection[Offer], context: ToolContext) -> None:
        self._offers = {offer.spec.name: offer for offer in offers}
        self._context = context  # the latest that it has seen
        self._unlisted = {offer.spec.name: offer.is_usable for offer in offers if offer.is_usable}

    @classmethod
    async def of(cls, context: ToolContext) -> Self:
        return cls([offer for tool in every_tool() for offer in await tool.offers(context)], context)

    @property
    def specs(self) -> list[ToolSpec]:
        self._unlisted = {name: is_usable for name, is_usable in self._unlisted.items() if not is_usable(self._context)}
        return [offer.spec for name, offer in self._offers.items() if name not in self._unlisted]

    def for_task(self, names: Collection[str] | None) -> "Toolbox":
        allowed = {name: offer for name, offer in self._offers.items() if not offer.is_for_lead}
        if names is None:
            return Toolbox(allowed.values(), self._context)
        names = {name if name in self._offers else _own_name(name) for name in names}
        if unknown := sorted(names - allowed.keys()):
            raise Refusal(f"A sub-agent cannot have {', '.join(unknown)}. It can have: {', '.join(allowed)}.")
        return Toolbox(
            [replace(each, is_usable=None) for name, each in allowed.items() if name in names], self._context
        )

    def understood(self, reply: Reply) -> Reply:
        """With its calls in Signalbox's own names. Store this one, since much else goes by a call's name."""
        return reply.model_copy(update={"calls": tuple(map(self._understood, reply.calls))}) if reply.calls else reply

    def _understood(self, call: ToolCall) -> ToolCall:
        try:
            return self._translated(call)
        except Refusal:  # which `use` raises again
            return call

    def _translated(self, call: ToolCall) -> ToolCall:
        if call.fault:
            raise Refusal(call.fault)
        name = _own_name(call.name)
        if call.name in self._offers and "__" in call.name:  # an MCP server's
            name = call.name
            arguments = fitted(parsed(call.arguments), self._offers[name].spec.parameters)
        elif name in self._offers or name in other_agents.NAMES.values():
            name, arguments = other_agents.translated(call.name, name, parsed(call.arguments))
            arguments = _by_name()[squeezed(name)].understood(arguments) if name in self._offers else arguments
        else:
            return call
        with suppress(ValueError):
            if name == call.name and json.loads(call.arguments) == arguments:
                return call
        return call.model_copy(update={"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)})

    async def use(self, call: ToolCall, context: ToolContext) -> Outcome:
        self._context = context
        try:
            meant = self._translated(call)
            offer = self._offer(meant.name, context)
            if meant.name != call.name:  # it was stored under that name, so snapshots and the like would misread it
                raise Refusal(f"Not run: here that tool is called {meant.name}.")
            outcome = await offer.run(meant.arguments, context)
            crash_point(f"{call.name}.after_run")
        except (Refusal, FileRefused, SandboxError, GitError) as error:
            outcome = Outcome(str(error), failed=True)
        await asyncio.to_thread(context.environment.workspace.masks.note, outcome.text)
        if len(outcome.text.encode(errors="replace")) <= context.room:
            return outcome
        return replace(outcome, text=await asyncio.to_thread(_spilled, outcome.text, context))

    def _offer(self, name: str, context: ToolContext) -> Offer:
        if name not in self._offers:
            whose = f'This ticket (scope "{context.mandate.scope}")' if context.delegate else "This task"
            raise Refusal(f"{whose} has no tool {name}. It has: {', '.join(each.name for each in self.specs)}.")
        return self._offers[name]


def _spilled(text: str, context: ToolContext) -> str:
    text = redact(text)  # before the cut, which could halve a secret
    whole = cut(text, files.MAX_FILE_BYTES - 1_000).encode(errors="replace")[: files.MAX_FILE_BYTES]
    path = f"output/{hashlib.sha256(whole).hexdigest()[:10]}.txt"  # by content, so that a loop still shows as one
    try:
        files.write(context.environment.workspace.scratch, path, whole)
    except FileRefused as error:
        return f"[This is cut, and the rest could not be saved: {error}]\n{cut(text, context.room)}"
    return f"[This is cut. Read or search the rest in $SCRATCH/{path}]\n{cut(text, context.room)}"

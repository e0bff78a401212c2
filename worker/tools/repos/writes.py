"""What the tools that write to a repository have in common."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from rules.write_permissions import Writes
from tickets.delivery import write_permissions
from tickets.models.repo_writes import RepoWrite
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome

Number = Annotated[int, Field(ge=1, lt=2**31)]


def allowed(context: ToolContext) -> Writes:
    return write_permissions.allowed(context.ticket, context.mandate, context.deps.policy)


def offer(tool: type[Tool], context: ToolContext, addition: str = "") -> Offer:
    """`number` is shown only to a ticket that may choose its issue."""
    spec = tool.spec()
    parameters = deepcopy(spec.parameters)
    if not write_permissions.may_choose_issue(context.ticket, context.mandate, context.deps.policy):
        parameters["properties"].pop("number", None)
    description = f"{spec.description} {addition}".strip()
    return Offer(replace(spec, description=description, parameters=parameters), tool.call, is_for_lead=True)


def queue(write: RepoWrite, context: ToolContext) -> Outcome:
    effect = partial(write_permissions.request, write=write, policy=context.deps.policy, timing=context.deps.timing)
    then = " Unless you have more to do or say, call stay_silent." if context.mandate.is_quiet else ""
    return Outcome(news_of(write, context) + then, effect=effect)


def news_of(write: RepoWrite, context: ToolContext) -> str:
    fate = "waits for a person's approval" if context.ticket.could_leak else "is on its way"
    return f"The {write.noun} {fate}."

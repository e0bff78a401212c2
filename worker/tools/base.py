"""What a tool is. Its docstring and fields are what the model is shown."""

import json
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from inspect import cleandoc
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from adapters.llm.messages import ToolSpec
from rules.policy import Rule
from rules.scope import Scope
from rules.validation import REPO_NAME
from tickets.db.ledger import Refusal
from tickets.models.tables import Mandate, Ticket
from worker.dependencies import WorkerDeps
from worker.environment import Environment
from worker.tools.arguments import by_alias, fitted, parsed
from worker.tools.outcome import Effect, Outcome, mark_ticket


def _repo_name(name: str) -> str:
    if len(name) > 140 or not REPO_NAME.fullmatch(name) or name.lower().endswith("/.git"):
        raise ValueError("write it as owner/name")
    return name.lower()


_RARELY_REACHED = 100  # a limit this high is left to the refusal, which states it
_LONG_LIST = 10  # and so is this many items
_PLAIN: tuple[object, ...] = (None, "", [], 0, 1)  # defaults
_HYPHENATED = BeforeValidator(lambda name: "-".join(name.split()) if isinstance(name, str) else name)

Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
RepoName = Annotated[str, AfterValidator(_repo_name)]
UNLISTED = Field(json_schema_extra={"unlisted": True})  # an argument of other agents, which works but is not shown


class Task(BaseModel, extra="forbid", frozen=True):
    # What the lead asks of one sub-agent. A docstring here would be shown to the model.
    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"), _HYPHENATED]
    task: str = Field(min_length=1, max_length=20_000)
    after: tuple[Annotated[str, _HYPHENATED], ...] = ()
    tools: tuple[str, ...] | None = None
    steps: int = Field(15, ge=1, le=100)


@dataclass(frozen=True)
class ToolContext:
    deps: WorkerDeps
    environment: Environment
    ticket: Ticket  # as it was before this step
    mandate: Mandate
    run_id: int
    room: int  # the bytes of a result that the model is shown
    exits: AsyncExitStack  # unwound when the turn ends, in the task that made it
    delegate: Callable[[Sequence[Task], Sequence[str], "ToolContext"], Awaitable[str]] | None = None  # of the lead
    before_checks: Callable[[str], Awaitable[None]] | None = None

    @property
    def rule(self) -> Rule | None:
        """As today's policy has it. None for the operator's own requests, and if the rule is gone."""
        return self.deps.policy.rule(self.mandate.rule)

    async def mark(self, effect: Effect) -> None:
        await self.deps.ledger.write(mark_ticket, self.ticket.id, effect)

    def require_writable(self) -> None:
        if self.mandate.scope is Scope.ANSWER:
            raise Refusal('This ticket\'s scope is "answer", so the checkout is read-only. Write in $SCRATCH.')
        if not self.environment.writable:
            then = "Call propose_plan. " if self.delegate else ""
            raise Refusal(f"The checkout is read-only until a person approves a plan. {then}$SCRATCH is writable.")

    def locate(self, path: str, *, to_write: bool = False) -> tuple[Path, str]:
        """The folder that `path` is in, and the rest of it, for `worker.files`."""
        root, rest = self.environment.workspace.locate(f"{path}/")
        rest = rest.removesuffix("/")
        if to_write and root == self.environment.workspace.repos:
            raise Refusal("$REPOS is read-only. A ticket changes only its own repository.")
        if to_write and root == self.environment.workspace.files:
            self.require_writable()
        return root, rest


@dataclass(frozen=True)
class Offer:
    """A tool as one run gets it. `run` takes the arguments as JSON."""

    spec: ToolSpec
    run: Callable[[str, ToolContext], Awaitable[Outcome]]
    is_for_lead: bool = False
    is_usable: Callable[[ToolContext], bool] | None = None  # as `Tool.is_usable`


class _Terse(GenerateJsonSchema):
    """Every request carries every schema, so they leave out what a model needs no telling."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """With no reference, a nested model stands in place and needs no $defs."""
        unnamed: Any = {key: value for key, value in schema.items() if key != "ref"}
        return super().generate_inner(unnamed)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return {key: value for key, value in super().default_schema(schema).items() if value not in _PLAIN}

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().str_schema(schema)
        unsaid = ("minLength", "pattern", *(["maxLength"] if found.get("maxLength", 0) >= _RARELY_REACHED else []))
        return {key: value for key, value in found.items() if key not in unsaid}

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().list_schema(schema)
        unsaid = ("minItems", *(["maxItems"] if found.get("maxItems", 0) >= _LONG_LIST else []))
        return {key: value for key, value in found.items() if key not in unsaid}

    def int_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().int_schema(schema)
        unsaid = ("minimum", "exclusiveMinimum", *(["maximum"] if found.get("maximum", 0) >= _RARELY_REACHED else []))
        return {key: value for key, value in found.items() if key not in unsaid}


class Tool(BaseModel):
    name: ClassVar[str]
    needs: ClassVar[Scope] = Scope.ANSWER
    is_for_lead: ClassVar[bool] = False  # it reaches people, or ends the turn
    # What other agents call it, and its arguments, as in "path: file file_name". Case, - and _ make no difference.
    aliases: ClassVar[str] = ""
    argument_aliases: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    async def run(self, context: ToolContext) -> Outcome:
        """May raise Refusal, FileRefused or SandboxError, whose message the model gets as the result."""

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return not cls.needs.exceeds(context.mandate.scope)

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        """Asked once a turn, and under each new mandate. The same answer keeps the provider's cache."""
        return [Offer(cls.spec(), cls.call, cls.is_for_lead, cls.is_usable)] if cls.is_offered(context) else []

    @classmethod
    def is_usable(cls, context: ToolContext) -> bool:
        """Until it is, the model is not shown the tool. A call still runs, and so hears the real reason.

        It is asked before each step. Joining the list costs the provider's cache once, so the tool then stays on it.
        """
        return True

    @classmethod
    async def call(cls, arguments: str, context: ToolContext) -> Outcome:
        try:
            tool = cls.model_validate_json(json.dumps(cls.understood(parsed(arguments))))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors())
            raise Refusal("; ".join(problems)) from None
        return await tool.run(context)

    @classmethod
    def understood(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Under their own names, and of their own types. Raises Refusal if one is unknown."""
        return dict(fitted(arguments, cls._schema(), by_alias(cls.argument_aliases)))

    @classmethod
    @cache
    def spec(cls) -> ToolSpec:
        return ToolSpec(cls.name, " ".join(cleandoc(cls.__doc__ or "").split()), _listed(cls._schema()))

    @classmethod
    @cache
    def _schema(cls) -> JsonSchemaValue:
        schema = cls.model_json_schema(schema_generator=_Terse)
        schema.setdefault("required", [])
        return {key: schema[key] for key in schema if key not in ("title", "description")}


def _listed(schema: JsonSchemaValue) -> JsonSchemaValue:
    if "items" in schema:
        return schema | {"items": _listed(schema["items"])}
    if "properties" not in schema:
        return schema
    return schema | {"properties": {k: _listed(v) for k, v in schema["properties"].items() if not v.get("unlisted")}}

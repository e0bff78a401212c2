"""What a tool is. Its docstring and fields are what the model is shown."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from inspect import cleandoc
from typing import Annotated, ClassVar

from pydantic import BaseModel, StringConstraints
from sqlalchemy.orm import Session

from adapters.llm.messages import ToolSpec
from rules.scope import Scope
from tickets.ledger import Refusal
from tickets.schema import Mandate, Ticket
from tickets.settings import Timing
from worker.settings import WorkerSettings
from worker.workbench import Workbench

Effect = Callable[[Session, Ticket], None]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]


@dataclass(frozen=True)
class Context:
    bench: Workbench
    mandate: Mandate
    settings: WorkerSettings
    timing: Timing

    def require_writable(self) -> None:
        if not self.bench.writable:
            raise Refusal("The checkout is read-only until a person approves a plan. Call propose_plan.")


@dataclass(frozen=True)
class Outcome:
    text: str
    failed: bool = False
    # Commits together with the result. If it raises Refusal, that becomes the result and the turn goes on.
    effect: Effect | None = None
    ends_turn: bool = False


class Tool(BaseModel):
    name: ClassVar[str]
    needs: ClassVar[Scope] = Scope.ANSWER

    @abstractmethod
    async def run(self, context: Context) -> Outcome:
        """May raise Refusal, FileRefused or SandboxError, whose message the model gets as the result."""

    @classmethod
    def is_offered(cls, mandate: Mandate) -> bool:
        return not cls.needs.exceeds(mandate.scope)

    @classmethod
    def spec(cls) -> ToolSpec:
        schema = cls.model_json_schema()
        properties = {
            name: {key: value for key, value in field.items() if key != "title"}
            for name, field in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
        return ToolSpec(cls.name, " ".join(cleandoc(cls.__doc__ or "").split()), parameters)

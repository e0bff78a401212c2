from typing import Annotated

from pydantic import Field, StringConstraints

from adapters.text import one_line
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome

Items = Annotated[list[Annotated[str, StringConstraints(max_length=200)]], Field(max_length=30)]


class Todo(Tool):
    """Replace your to-do list, which outlasts summaries."""

    name = "todo"
    open: Items
    done: Items = Field(default_factory=list)

    async def run(self, context: ToolContext) -> Outcome:
        marked = [*(f"[x] {item}" for item in self.done), *(f"[ ] {item}" for item in self.open)]
        return Outcome("\n".join(one_line(line, 204) for line in marked) or "The list is empty.")

"""A person's message ends the wait, and pauses the unfinished tasks. `resume` names those to carry on.

A task with no name gets a new one. If a name is used again, the earlier task's patch and files are moved, and the
result says where to."""

from pydantic import Field, field_validator

from tickets.db.ledger import Refusal
from worker.tools.base import Task, Tool, ToolContext
from worker.tools.outcome import Outcome

UNNAMED = "unnamed"  # until it is known which names the ticket has used


class Delegate(Tool):
    """Run tasks in parallel sub-agents, and wait. Each knows only its `task`, has its own copy of the
    workspace, and returns a result, files and a patch. `after` names tasks whose work it starts from."""

    name = "delegate"
    is_for_lead = True
    tasks: list[Task] = Field(default_factory=list, max_length=12)
    resume: list[str] = Field(default_factory=list)

    @field_validator("tasks", mode="before")
    @classmethod
    def _only_the_task_is_needed(cls, tasks: object) -> object:
        if not isinstance(tasks, list):
            return tasks
        whole = ({"task": each} if isinstance(each, str) else each for each in tasks)
        return [each | {"name": each.get("name") or UNNAMED} if isinstance(each, dict) else each for each in whole]

    async def run(self, context: ToolContext) -> Outcome:
        assert context.delegate
        if not (self.tasks or self.resume):
            raise Refusal("Give `tasks`, or the names of paused ones in `resume`.")
        return Outcome(await context.delegate(self.tasks, self.resume, context))

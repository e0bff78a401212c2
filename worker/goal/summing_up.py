"""What a sub-agent is told near its last step, and what is said for one that cannot sum up."""

from collections.abc import Sequence

from adapters.llm.messages import Input, Message
from adapters.text import counted, one_line
from tickets.models.tables import Run
from worker.context.history import as_text
from worker.goal import repetition

_SUM_UP = (
    "You are stopped, and no further tool call will run. Reply now with your result: what you found, what you "
    "changed, and what is left to do."
)
LAST_MESSAGES = 8
_MESSAGE_CHARS = 400


def notice(run: Run, recent: Sequence[Message], max_steps: int) -> str | None:
    """The run records each one, so that a crash neither repeats it nor grants more steps."""
    if run.result:
        return None
    left = max_steps - run.spent_steps
    if repeated := repetition.repeated_tools(recent):
        run.result = f"It kept repeating {', '.join(repeated)} with the same result."
    elif left <= 0:
        run.result = f"It reached its limit of {counted(max_steps, 'step')}."
    elif run.spent_steps and not run.warned_at and left <= min(max(max_steps // 5, 2), 10):
        run.warned_at = run.spent_steps
        return f"You have {counted(left, 'step')} left. Finish what matters most, and then reply with your result."
    return _SUM_UP if run.result else None


def last_steps(recent: Sequence[Message]) -> str:
    steps = [one_line(as_text(each), _MESSAGE_CHARS) for each in recent if not isinstance(each, Input)]
    return "\n".join(["Its last steps:", *steps[-LAST_MESSAGES:]]) if steps else ""

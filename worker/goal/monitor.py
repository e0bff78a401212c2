"""Warns a lead that loops, drifts or claims too much, and gives up on one that will not be put right."""

from adapters.llm.messages import Completion, Reply
from rules.scope import GateName
from tickets.runs.quoting import quoted
from worker.agent.loop import AgentSession
from worker.context.summaries import todo_list
from worker.goal import judge, repetition
from worker.goal.drift import DriftDetector
from worker.goal.judge import JudgeSchedule, Opinion
from worker.journal.base import StepState
from worker.journal.lead import LeadJournal

MAX_STRIKES = 3
"""Tickets: the warnings for drifting or repeating at which a ticket parks."""
MAX_UNUSABLE_REPLIES = 3
_FORGIVEN_AFTER_STEPS = 30
"""Tickets: the steps with no warning after which earlier warnings are forgotten."""
# A shorter turn is a conversation, and a judge would double its cost.
_LONG_TURN_STEPS = 8
_STEPS_SHOWN = {judge.ON_TRACK: 20, judge.DONE: 60}


class Stuck(Exception):
    """The message is for people."""


class GoalMonitor:
    def __init__(self, session: AgentSession, journal: LeadJournal) -> None:
        self._deps = deps = session.deps
        self._journal = journal
        self._session = session
        self._detector = DriftDetector(deps.models.embedder) if deps.models.embedder else None
        self._schedule = JudgeSchedule(self._detector, deps.config.worker.judge_every)
        self._first_step: int | None = None
        self._unusable_steps: list[int] = []
        self._has_objected = False

    async def has_warned(self, state: StepState) -> bool:
        """Call before each step. Raises Stuck."""
        run = state.run
        self._first_step = run.spent_steps if self._first_step is None else self._first_step
        if repeated := repetition.repeated_tools(self._session.history.lately):
            why = f"it repeated {', '.join(repeated)} {repetition.ROUNDS} times with the same result"
            advice = f"You have repeated {', '.join(repeated)} {repetition.ROUNDS} times with the same result."
            await self._warn(state, "looping", why, f"{advice} Try another way, or say what blocks you.")
            return True
        if not await self._is_due(state):
            return False
        opinion = await self._ask(judge.ON_TRACK)
        if opinion is None or opinion.ok:
            await self._deps.ledger.write(self._journal.save_all_clear)
            await self._session.require_budget()
            return False
        advice = "You seem to have left your goal. Go back to it, and undo what does not belong."
        await self._warn(state, "drifting", opinion.reason, f"{advice}\n{_reason(opinion)}")
        return True

    def count_unusable(self, state: StepState) -> None:
        """For a reply that was empty or cut off. Raises Stuck."""
        step = state.run.spent_steps
        self._unusable_steps.append(step)
        if set(range(step + 1 - MAX_UNUSABLE_REPLIES, step + 1)) <= set(self._unusable_steps):
            raise Stuck(f"The model gave {MAX_UNUSABLE_REPLIES} empty or cut-off replies in a row.")

    async def lets_pass(self, completion: Completion, state: StepState) -> bool:
        """Whether a reply may be posted. If not, it is saved with the objection."""
        write = self._deps.ledger.write
        if self._has_objected or not self._could_overclaim(state) or not await self._session.may_spend():
            return True
        history = self._session.history
        earlier = "\n".join(summary.text for summary in history.summaries[-3:])
        opinion = await self._ask(judge.DONE, reply=completion.reply.text, todo=todo_list(history), earlier=earlier)
        if opinion is None or opinion.ok:
            return True
        self._has_objected = True  # once a turn: the judge can be wrong, and people are waiting
        await write(self._journal.save_reply, completion)
        advice = "Your reply was not posted, because the goal does not seem met. Finish, or say plainly what is left."
        strikes = state.run.strikes
        await write(self._journal.save_warning, "unmet", opinion.reason, f"{advice}\n{_reason(opinion)}", strikes)
        return False

    async def _is_due(self, state: StepState) -> bool:
        is_due = await self._schedule.is_due(state.run, self._session.goal, self._session.history)
        while self._detector and self._detector.spent:
            await self._deps.ledger.write(self._journal.save_usage, self._detector.spent.pop(), "embedding")
        return is_due

    def _could_overclaim(self, state: StepState) -> bool:
        if not self._deps.config.worker.judge_every:
            return False
        steps = state.run.spent_steps - (self._first_step or 0)
        is_plan_in_hand = state.may_edit and GateName.PLAN in state.mandate.gates and not state.ticket.branch
        return steps >= _LONG_TURN_STEPS or (is_plan_in_hand and not self._has_replied_since_plan())

    def _has_replied_since_plan(self) -> bool:
        for message in reversed(self._session.history.recent):
            if isinstance(message, Reply):
                names = {call.name for call in message.calls}
                if "propose_plan" in names:
                    return False
                if not names or "propose_change" in names:
                    return True
        return True

    async def _ask(self, question: str, **exhibits: str | None) -> Opinion | None:
        steps = self._session.history.lately[-_STEPS_SHOWN[question] :]
        opinion, used = await judge.judge(self._deps.models.summary, question, self._session.goal, steps, **exhibits)
        await self._deps.ledger.write(self._journal.save_usage, used, "judge")
        return opinion

    async def _warn(self, state: StepState, kind: str, why: str, advice: str) -> None:
        run = state.run
        strikes = 1 + (run.strikes if run.spent_steps - run.warned_at < _FORGIVEN_AFTER_STEPS else 0)
        await self._deps.ledger.write(self._journal.save_warning, kind, why, advice, strikes)
        if strikes >= MAX_STRIKES:
            raise Stuck(f"It was warned {MAX_STRIKES - 1} times, and is still {kind}: {why}")


def _reason(opinion: Opinion) -> str:
    return quoted("data", opinion.reason, what="a second model's opinion")

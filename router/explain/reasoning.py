"""How the rules and triage decided one event, by the policy and the facts of that moment."""

from collections.abc import Iterator, Sequence

from sqlalchemy.orm import Session

from rules.decisions import Decision
from rules.events import Event, Form
from rules.policy import Policy
from rules.stored_verdict import StoredVerdict
from rules.trace import RuleCheck, check_rules, nearest_miss
from tickets.core.visibility import Visibility
from tickets.intake import policies
from tickets.models.tables import Routing, StoredEvent
from tickets.reports.json_output import Report

_BY_RULES = (Decision.OPENED, Decision.TRIAGE, Decision.ANSWERED, Decision.IGNORED)
_TRIAGE_SAID = "triage: "
_ACTIONS = {Decision.IGNORED: "ignore", Decision.ANSWERED: "answer", Decision.OPENED: "open"}


def by_rules(
    db: Session, stored: StoredEvent, passes: Sequence[Routing], today: Policy, visibility: Visibility
) -> Report:
    event, routing = stored.content, passes[-1] if passes else None
    then = policies.load(db, routing.policy) if routing else None
    # Without a record of the pass, the event's own row is all that is known.
    ruling = (
        routing.ruling if routing else StoredVerdict(decision=stored.decision, reason=stored.reason, rule=stored.rule)
    )
    tried = check_rules(event, then or today, stored.facts or {}) if event and _met_the_rules(event, ruling) else []
    nearest = nearest_miss(tried)
    notes = list(_notes(stored, routing, was_tried=bool(tried)))
    if tried and then is None:
        notes.append("The policy of that day was not kept. The decision is as it was made, but the rules are today's.")
    if then and tried and tried[-1].matched and ruling.rule not in (None, tried[-1].rule.name):
        notes.append(f'Each repository that it names was then matched by itself, which gave rule "{ruling.rule}".')
    is_operator = visibility.audiences is None  # rules and facts also name other people and places
    return {
        "ruling": _ruling(routing) if routing else None,
        "earlier_rulings": [_ruling(each) for each in passes[:-1]],
        "policy": {"hash": then.hash, "is_current": then.hash == today.hash} if then else None,
        "rules": [_trial(each, each is nearest, is_operator) for each in tried],
        "nearest_miss": _trial(nearest, True, is_operator) if nearest else None,
        "facts": (stored.facts or {}) if is_operator else {},
        "notes": notes,
    }


def by_triage(stored: StoredEvent, passes: Sequence[Routing]) -> list[Report]:
    """It is asked again when a worker hands the message back."""
    answers = [
        answer.model_dump(mode="json") | {"at": answer.at.isoformat(), "about": f"E-{answer.about}"}
        for routing in passes
        for answer in routing.triage
    ]
    if answers or not stored.reason.startswith(_TRIAGE_SAID):
        return answers
    said = {"action": _ACTIONS.get(stored.decision, "attach"), "reason": stored.reason.removeprefix(_TRIAGE_SAID)}
    return [{"at": None, **said, "reply": None, "about": stored.name, "handed_back": stored.handed_back}]


def _met_the_rules(event: Event, ruling: StoredVerdict) -> bool:
    """Duplicates, bots, commands, follow-ups and schedules are decided before the list of rules."""
    if event.form is Form.DUE:
        return False
    if ruling.decision is Decision.DROPPED:
        return ruling.reason.startswith("no rule matched") or (
            ruling.rule is not None and any(words in ruling.reason for words in ("drops it", "limit of", "branch"))
        )
    return ruling.decision in _BY_RULES


def _notes(stored: StoredEvent, routing: Routing | None, *, was_tried: bool) -> Iterator[str]:
    if stored.observed:
        yield "It was only observed: nothing was started or sent, and going live does not start it."
    if routing and was_tried and stored.content and stored.content.form in (Form.MESSAGE, Form.EDIT):
        for ticket in routing.situation.tickets:
            why = f"{stored.sender} had no say over it" if ticket.follows else "it followed no thread"
            yield f"T-{ticket.id} was in this thread, but {why}, so the message went on to the rules."


def _ruling(routing: Routing) -> Report:
    ruling = routing.ruling
    return ruling.model_dump(mode="json") | {
        "at": routing.at.isoformat(),
        "tickets": [f"T-{number}" for number in ruling.tickets],
    }


def _trial(trial: RuleCheck, is_nearest: bool, is_operator: bool) -> Report:
    wanted = getattr(trial.rule, trial.condition or "", None)
    shown = list(wanted) if isinstance(wanted, tuple) else [wanted] if trial.condition == "text" else None
    return {
        "rule": trial.rule.name,
        "action": trial.rule.action,
        "matched": trial.matched,
        "condition": trial.condition,
        "why": trial.why,
        "wants": shown if is_operator else None,
        "is_nearest": is_nearest,
        "is_undecided": trial.is_undecided,
    }

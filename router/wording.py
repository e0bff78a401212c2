"""What Signalbox itself says in a thread, as Markdown."""

from sqlalchemy.orm import Session

from adapters.redaction import redact, redact_known
from adapters.text import printable
from router.markdown import defuse, fenced
from rules.scope import GateName
from tickets import gates, mandates
from tickets.records import TERMINAL, ChangeContent, DeployContent, PlanContent
from tickets.schema import Change, Gate, Mandate, Ticket
from tickets.states import GateState, TicketState, Waiting
from tickets.writes import GateRequest, Notice, Post, Say

MAX_DIFF_CHARS = 36_000
_MAX_STAT_CHARS = 8_000
_FOLD_DIFF_LINES = 60


def post_text(db: Session, post: Post, ticket: Ticket | None, gate: Gate | None, name: str) -> str:
    if isinstance(post, Say | Notice):
        text = redact(post.text)
        if isinstance(post, Notice) and post.offers_resume and ticket:
            text += f"\n\n{_how_to_resume(ticket, name)}"
        return text if post.place.source == TERMINAL else defuse(text)
    assert ticket
    if isinstance(post, GateRequest):
        assert gate
        return _gate_request(db, ticket, gate, name)
    return status(db, ticket)


def status(db: Session, ticket: Ticket) -> str:
    mandate = mandates.governing(db, ticket.id)
    lines = [line for name in mandate.scope.gates if (line := _gate_line(db, mandate, name))]
    if ticket.pull:
        lines.append(f"\nPull request: #{ticket.pull}")
    return "\n".join([f"**{ticket.name}** · {defuse(_doing(ticket))}", "", *lines]).strip()


def deploy_summary(content: DeployContent) -> str:
    merge = f"{content.merge_method.capitalize()}-merge" if content.merge_method != "merge" else "Merge"
    text = f"{merge} #{content.pull} at {content.head[:12]} into `{content.base_branch}`"
    if content.action is None:
        return f"{text}. Nothing is deployed."
    if content.action.workflow:
        return f"{text}, then run the workflow `{content.action.workflow}` on the resulting commit."
    return f"{text}, then deploy the resulting commit to `{content.action.environment}`."


def _how_to_resume(ticket: Ticket, name: str) -> str:
    if ticket.source == TERMINAL:
        return f"`signalbox ask --ticket {ticket.name}` carries on."
    return f"`@{name} resume` carries on from here."


def _doing(ticket: Ticket) -> str:
    if ticket.state in (TicketState.QUEUED, TicketState.RUNNING):
        return "working"
    if ticket.state is TicketState.WAITING:
        return "publishing" if ticket.reason == Waiting.DELIVERY else ticket.detail or "waiting"
    if ticket.state is TicketState.CANCELLED:
        return ticket.detail or "stopped"
    return f"{ticket.state}: {ticket.detail}" if ticket.detail else ticket.state


def _gate_line(db: Session, mandate: Mandate, name: GateName) -> str | None:
    gate = gates.latest(db, mandate.ticket_id, name)
    if gate is None:
        return f"- [ ] {name.capitalize()}" if name in mandate.gates else None
    said = {
        GateState.PENDING: ": waiting for approval",
        GateState.APPROVED: f": approved by {gate.decided_by}",
        GateState.WAIVED: ": needs no approval",
        GateState.REJECTED: f": rejected by {gate.decided_by}",
        GateState.EXPIRED: ": expired",
    }.get(gate.state, "")
    return f"- [{'x' if gate.state.is_passed else ' '}] {name.capitalize()}{said}"


def _gate_request(db: Session, ticket: Ticket, gate: Gate, name: str) -> str:
    content = gate.content
    if isinstance(content, PlanContent):
        body = _quote(defuse(redact(content.text)))
    elif isinstance(content, ChangeContent):
        body = _change(ticket, content, db.get_one(Change, content.change_id))
    else:
        body = deploy_summary(content)
    why = [defuse(f"This rule normally needs no approval here, but {gate.why_asked}.")] if gate.why_asked else []
    return "\n\n".join(
        [
            f"### {ticket.name}: approve this {gate.name}?",
            *why,
            body,
            "To approve, reply with this line:",
            fenced(f"@{name} approve {gate.digest}"),
            f"Or `@{name} reject {gate.digest}: reason`, or just say what to do differently.",
        ]
    )


def _change(ticket: Ticket, content: ChangeContent, change: Change) -> str:
    pull = f"update #{ticket.pull}" if ticket.pull else f"open a pull request into `{content.base_branch}`"
    diff = printable(redact_known(change.diff or ""))
    stat = printable(change.stat or "")
    if len(stat) > _MAX_STAT_CHARS:
        stat = stat[: stat.rfind("\n", 0, _MAX_STAT_CHARS)] + "\n …\n" + stat.rpartition("\n")[2]
    shown = fenced(diff[:MAX_DIFF_CHARS], "diff")
    if diff.count("\n") > _FOLD_DIFF_LINES:
        shown = f"<details><summary>Diff</summary>\n\n{shown}\n\n</details>"
    parts = [
        f"Push one commit to `{content.branch}` and {pull}:",
        _quote(defuse(f"**{content.title}**\n\n{content.body}")),
        fenced(stat),
        shown,
    ]
    if len(diff) > MAX_DIFF_CHARS:
        parts.append(
            f"**Only the first {MAX_DIFF_CHARS:,} of the diff's {len(diff):,} characters are shown.** "
            f"An operator can print it all with `signalbox show {ticket.name}`."
        )
    return "\n\n".join(parts)


def _quote(text: str) -> str:
    """Sets a model's words apart from ours, so that they cannot pass for part of the request."""
    return "\n".join(f"> {line}".rstrip() for line in text.expandtabs(4).split("\n"))

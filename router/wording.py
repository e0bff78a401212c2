"""What Signalbox itself says in a thread, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters.redaction import redact, redact_known
from adapters.text import printable
from router import artifact_wording, pull_wording
from router.markdown import code_span, defuse, fenced
from rules.events import CONSOLE, GITHUB, SLACK, Place
from rules.policy import Policy
from rules.scope import GateName
from tickets import allowances, artifacts, gates, lifecycle, links, mandates
from tickets.records import (
    TERMINAL,
    ActionContent,
    CallContent,
    ChangeContent,
    FileContent,
    PlanContent,
    ReplyContent,
)
from tickets.schema import Change, Gate, Mandate, Ticket
from tickets.states import GateState, TicketState, Waiting
from tickets.writes import GateRequest, Notice, OpenThread, Post, Say, Whisper

MAX_DIFF_CHARS = 36_000
MAX_SLACK_DIFF_CHARS = 2_000
_MAX_STAT_CHARS = {GITHUB: 8_000, SLACK: 1_000}
_FOLD_DIFF_LINES = 60


@dataclass(frozen=True)
class Upload:
    name: str
    content: str | bytes


def post_text(db: Session, post: Post, ticket: Ticket | None, gate: Gate | None, policy: Policy) -> str:
    if isinstance(post, Say | Notice | Whisper | OpenThread):
        text = redact(post.text)
        if isinstance(post, Say) and ticket and ticket.link and post.place.source == SLACK:
            text = f"**{links.label(ticket)}:**\n\n{text}"
        if isinstance(post, Notice) and post.offers_resume and ticket:
            text += f"\n\n{_how_to_resume(ticket, policy.name)}"
        return text if post.place.source == TERMINAL else defuse(text)
    assert ticket
    if isinstance(post, GateRequest):
        assert gate
        return _gate_request(db, ticket, gate, policy.name, post.place.source)
    return status(db, ticket, policy, post.place)


def upload_for(db: Session, gate: Gate) -> Upload | None:
    """What goes with a request in Slack: the file that is to be published, or a diff too long for the message."""
    if Place(thread=gate.thread or "").source != SLACK:
        return None
    if isinstance(gate.content, FileContent):
        artifact = artifacts.load(db, gate.content.artifact_id)
        return Upload(artifact_wording.file_name(artifact), artifact.content)
    if not isinstance(gate.content, ChangeContent):
        return None
    diff = _diff(db.get_one(Change, gate.content.change_id))
    return Upload(f"T-{gate.ticket_id}-{gate.digest}.diff", f"{diff}\n") if len(diff) > MAX_SLACK_DIFF_CHARS else None


def status(db: Session, ticket: Ticket, policy: Policy, place: Place) -> str:
    mandate = mandates.governing(db, ticket.id)
    marks = ("- \u25cb", "- \u2713") if place.source == SLACK else ("- [ ]", "- [x]")
    lines = [line for name in mandate.scope.gates if (line := _gate_line(db, mandate, name, policy, marks))]
    if ticket.pull:
        lines.append(f"\nPull request: #{ticket.pull}")
    if ticket.link and place.audience == ticket.audience:  # elsewhere, another repository's name could be a secret
        linked = ", ".join(map(links.label, links.others(db, ticket)))
        lines.append(f"\n{f'In {ticket.repo}. ' if ticket.repo else ''}Linked: {linked}")
    return "\n".join([f"**{ticket.name}** · {defuse(_doing(ticket, place))}", "", *lines]).strip()


def ticket_line(ticket: Ticket, place: Place) -> str:
    where = ticket.thread.removeprefix(f"{GITHUB}:") if ticket.source == GITHUB else ticket.repo
    return f"{ticket.name} ({_doing(ticket, place)}){f' in {where}' if where else ''}: {ticket.title}"


def overview(tickets: Sequence[Ticket], place: Place) -> str:
    unfinished = [each for each in tickets if each.state is not TicketState.DONE and not each.state.is_halted]
    return (
        "\n".join(f"- {ticket_line(each, place)}" for each in unfinished) or "No ticket that can be shown here is open."
    )


def _how_to_resume(ticket: Ticket, name: str) -> str:
    if ticket.source == TERMINAL:
        return f"`signalbox ask --ticket {ticket.name}` carries on."
    if ticket.source == CONSOLE:
        return "Resume carries on from here."
    return f"`@{name} resume{f' {ticket.name}' if ticket.link else ''}` carries on from here."


def _doing(ticket: Ticket, place: Place) -> str:
    is_elsewhere = ticket.confided_in and Place(thread=ticket.confided_in).audience != place.audience
    if is_elsewhere and ticket.state in (TicketState.PARKED, TicketState.FAILED):
        return f"{ticket.state}: {ticket.reason}"  # the detail can quote the worker
    if ticket.state in (TicketState.QUEUED, TicketState.RUNNING):
        return ticket.detail if ticket.reason == allowances.HELD and ticket.detail else "working"
    if ticket.state is TicketState.WAITING:
        is_publishing = ticket.reason == Waiting.DELIVERY and ticket.detail != lifecycle.CALLING
        return "publishing" if is_publishing else ticket.detail or "waiting"
    if ticket.state is TicketState.CANCELLED:
        return ticket.detail or "stopped"
    return f"{ticket.state}: {ticket.detail}" if ticket.detail else ticket.state


def _gate_line(db: Session, mandate: Mandate, name: GateName, policy: Policy, marks: tuple[str, str]) -> str | None:
    gate = gates.latest(db, mandate.ticket_id, name)
    if gate is None:
        return f"{marks[False]} {name.capitalize()}" if name in mandate.gates else None
    who = policy.called(gate.decided_by or "")
    said = {
        GateState.PENDING: ": waiting for approval",
        GateState.APPROVED: f": approved by {who}",
        GateState.WAIVED: ": needs no approval",
        GateState.REJECTED: f": rejected by {who}",
        GateState.EXPIRED: ": expired",
    }.get(gate.state, "")
    return f"{marks[gate.state.is_passed]} {name.capitalize()}{said}"


def _gate_request(db: Session, ticket: Ticket, gate: Gate, name: str, source: str) -> str:
    """On Slack the courier adds how to decide, because that part is replaced once someone has."""
    content = gate.content
    if isinstance(content, PlanContent):
        body = _quote(defuse(redact(content.text)))
    elif isinstance(content, ChangeContent):
        body = _change(ticket, content, db.get_one(Change, content.change_id), source)
    elif isinstance(content, ActionContent):
        body = _action(db, content)
    else:
        body = pull_wording.deploy_summary(content)
    why = [defuse(f"This rule normally needs no approval here, but {gate.why_asked}.")] if gate.why_asked else []
    how = [
        "To approve, reply with this line:",
        fenced(f"@{name} approve {gate.digest}"),
        f"Or `@{name} reject {gate.digest}: reason`, or just say what to do differently.",
    ]
    heading = f"### {links.label(ticket) if ticket.link else ticket.name}: approve this {gate.content.noun}?"
    return "\n\n".join([heading, *why, body, *([] if source == SLACK else how)])


def _action(db: Session, content: ActionContent) -> str:
    if isinstance(content, CallContent):
        call = f"Call {code_span(content.tool)} on the MCP server `{content.server}`, once, with these arguments:"
        return f"{defuse(call)}\n\n{fenced(content.arguments, 'json')}"
    where = content.place.thread.removeprefix(f"{GITHUB}:")
    reason = f"This ticket has read something private, and `{where}` is public. It wants to post there"
    if isinstance(content, ReplyContent):
        return f"{reason}:\n\n{fenced(printable(defuse(redact(content.text))))}"
    is_text = artifacts.as_text(artifacts.load(db, content.artifact_id).content) is not None
    return defuse(
        f"{reason} the name and {'text' if is_text else 'size'} of {code_span(content.name)}, the file above."
    )


def _change(ticket: Ticket, content: ChangeContent, change: Change, source: str) -> str:
    stat, room = printable(change.stat or ""), _MAX_STAT_CHARS.get(source, _MAX_STAT_CHARS[GITHUB])
    if len(stat) > room:
        stat = stat[: stat.rfind("\n", 0, room)] + "\n …\n" + stat.rpartition("\n")[2]
    if source == SLACK:
        # Verbatim, because rendering hides a link's target, and this may be all that stands before a public page.
        where = f"`{content.repo}`{' (public)' if ticket.repo_is_public else ''}"
        intro, words = f"In {where}, push", fenced(printable(f"{content.title}\n\n{content.body}".strip()))
    else:
        intro, words = "Push", _quote(defuse(f"**{content.title}**\n\n{content.body}"))
    summary = defuse(f"{intro} {pull_wording.push_summary(content, ticket.pull)}:")
    parts = [summary, words, *map(defuse, pull_wording.remarks(content))]
    if not change.diff:
        return "\n\n".join(parts)
    parts += [fenced(stat), *pull_wording.binary_warning(change.diff)]
    return "\n\n".join([*parts, _shown_diff(ticket, _diff(change), source)])


def _diff(change: Change) -> str:
    return printable(redact_known(change.diff or ""))


def _shown_diff(ticket: Ticket, diff: str, source: str) -> str:
    if source == SLACK:
        return fenced(diff, "diff") if len(diff) <= MAX_SLACK_DIFF_CHARS else "The whole diff is in the file above."
    shown = fenced(diff[:MAX_DIFF_CHARS], "diff")
    if diff.count("\n") > _FOLD_DIFF_LINES:
        shown = f"<details><summary>Diff</summary>\n\n{shown}\n\n</details>"
    if len(diff) > MAX_DIFF_CHARS:
        shown += (
            f"\n\n**Only the first {MAX_DIFF_CHARS:,} of the diff's {len(diff):,} characters are shown.** "
            f"An operator can print it all with `signalbox show {ticket.name}`."
        )
    return shown


def _quote(text: str) -> str:
    """Sets a model's words apart from ours, so that they cannot pass for part of the request."""
    return "\n".join(f"> {line}".rstrip() for line in text.expandtabs(4).split("\n"))

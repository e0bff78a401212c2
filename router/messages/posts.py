"""What Signalbox itself says in a thread, as Markdown."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters.redaction import redact, redact_diff
from adapters.text import printable
from router.messages import approval, attachments, evidence
from router.messages.approval import ApprovalRequest
from router.messages.markdown import code_span, defuse, fenced
from router.messages.ticket_status import doing, status
from rules.events import Place
from rules.policy import Policy
from rules.sources import CONSOLE, GITHUB, SLACK, TERMINAL
from tickets.approval import remarks
from tickets.core import audit, links
from tickets.models.records import (
    CallContent,
    ChangeContent,
    DeployContent,
    FileContent,
    PlanContent,
    ReplyContent,
    SetupContent,
)
from tickets.models.tables import Gate, Ticket
from tickets.models.writes import GateRequest, Notice, OpenThread, Say, ThreadWrite, Whisper

MAX_DIFF_CHARS = 36_000
"""Posts: a diff in a GitHub comment. `signalbox show` prints a longer one."""
MAX_SLACK_DIFF_CHARS = 2_000
"""Posts: a diff in a Slack message. A longer one is uploaded as a file."""
_MAX_STAT_CHARS = {GITHUB: 8_000, SLACK: 1_000}
_FOLD_DIFF_LINES = 60


@dataclass(frozen=True)
class Upload:
    name: str
    content: str | bytes


def post_text(db: Session, post: ThreadWrite, ticket: Ticket | None, gate: Gate | None, policy: Policy) -> str:
    if isinstance(post, Say | Notice | Whisper | OpenThread):
        text = redact(post.text)
        if isinstance(post, Say) and ticket and ticket.link and post.place.source == SLACK:
            text = f"**{links.label(ticket)}:**\n\n{text}"
        if isinstance(post, Notice) and post.offers_resume and ticket:
            text += f"\n\n{_how_to_resume(ticket, policy.name, post.place.source)}"
        if post.place.source == TERMINAL:
            return text
        return "\n\n".join([*_evidence(gate), defuse(text)])
    assert ticket
    if isinstance(post, GateRequest):
        assert gate
        return _gate_request(db, ticket, gate, policy.name, post)
    return status(db, ticket, policy, post.place)


def upload_for(db: Session, gate: Gate) -> Upload | None:
    """What goes with a request in Slack: the file that is to be published, or a diff too long for the message."""
    if Place(thread=gate.thread or "").source != SLACK:
        return None
    request = approval.of_gate(db, gate)
    if request.file:
        return Upload(attachments.file_name(request.file), request.file.content)
    diff = _diff(request)
    return Upload(f"T-{gate.ticket_id}-{gate.digest}.diff", f"{diff}\n") if len(diff) > MAX_SLACK_DIFF_CHARS else None


def beside(gate: Gate | None, upload: Upload | None) -> list[str | bytes]:
    """What readers get with a post's text: its file, or the evidence, which Slack shows in blocks."""
    return [*([upload.content] if upload else []), *_evidence(gate)]


def ticket_line(ticket: Ticket, place: Place) -> str:
    where = ticket.thread.removeprefix(f"{GITHUB}:") if ticket.source == GITHUB else ticket.repo
    return f"{ticket.name} ({doing(ticket, place)}){f' in {where}' if where else ''}: {ticket.title}"


def _how_to_resume(ticket: Ticket, name: str, source: str) -> str:
    if ticket.source == TERMINAL:
        return f"`signalbox ask --ticket {ticket.name}` carries on."
    if ticket.source == CONSOLE:
        return "Resume carries on from here."
    return f"To carry on, reply: {to_type(f'@{name} resume' + (f' {ticket.name}' if ticket.link else ''), source)}"


def to_type(line: str, source: str) -> str:
    """Slack keeps the formatting of what is pasted, and a command in code does not count."""
    return line if source == SLACK else code_span(line)


def _gate_request(db: Session, ticket: Ticket, gate: Gate, name: str, post: GateRequest) -> str:
    """On Slack the poster adds the evidence and how to decide, as blocks that Markdown cannot make."""
    request, source = approval.of_gate(db, gate), post.place.source
    why = [defuse(request.why_asked)] if request.why_asked else []
    if said := [each for each in request.remarks if each.id in post.remarks]:
        why += ["**Written since it was asked for:**", defuse(remarks.as_markdown(said, post.place))]
    body = _subject(db, ticket, request, source)
    how = [
        "To approve, reply with this line:",
        fenced(f"@{name} approve {gate.digest}"),
        f"Or `@{name} reject {gate.digest}: reason`, or just say what to do differently.",
    ]
    heading = f"### {links.label(ticket) if ticket.link else ticket.name}: {request.question}"
    return "\n\n".join([heading, *why, *body] if source == SLACK else [heading, *_evidence(gate), *why, *body, *how])


def _evidence(gate: Gate | None) -> list[str]:
    return [evidence.as_markdown(summary)] if (summary := evidence.of_gate(gate)) else []


def _subject(db: Session, ticket: Ticket, request: ApprovalRequest, source: str) -> list[str]:
    """The paragraphs that say what is to be approved."""
    text = request.text or ""
    match content := request.gate.content:
        case PlanContent():
            return [_quote(defuse(redact(text)))]
        case ChangeContent():
            return [*_failed_checks(db, ticket, content), *_change(ticket, request, content, source)]
        case DeployContent():
            return [approval.deploy_effect(content, names_repo=source == SLACK)]
        case SetupContent():
            return [request.effect, _shown_diff(ticket, _diff(request), source)]
        case CallContent():
            call = f"Call {code_span(content.tool)} on the MCP server `{content.server}`, once, with these arguments:"
            return [defuse(call), fenced(text, "json")]
        case ReplyContent():
            return [f"{_why_held(content.place)}:", fenced(printable(defuse(redact(text))))]
        case FileContent():
            what = f"the name and {'size' if request.text is None else 'text'} of {code_span(content.name)}"
            return [defuse(f"{_why_held(content.place)} {what}, the file above.")]


def _why_held(place: Place) -> str:
    where = place.thread.removeprefix(f"{GITHUB}:")
    return f"This ticket has read something private, and `{where}` is public. It wants to post there"


def _failed_checks(db: Session, ticket: Ticket, content: ChangeContent) -> list[str]:
    """Nobody asked for a repair, so its request says what brought it about."""
    failure = audit.latest(db, ticket.id, "checks.failed")
    if not (ticket.pull and failure and failure.details["commit"] == content.parent):
        return []
    return [defuse(f"Checks failed on #{ticket.pull}: {failure.details['checks']}.")]


def _change(ticket: Ticket, request: ApprovalRequest, content: ChangeContent, source: str) -> list[str]:
    stat, room = printable(request.stat), _MAX_STAT_CHARS.get(source, _MAX_STAT_CHARS[GITHUB])
    if len(stat) > room:
        stat = stat[: stat.rfind("\n", 0, room)] + "\n …\n" + stat.rpartition("\n")[2]
    if source == SLACK:
        # Verbatim, because rendering hides a link's target, and this may be all that stands before a public page.
        where = f"`{content.repo}`{' (public)' if request.repo_is_public else ''}"
        intro, words = f"In {where}, push", fenced(printable(request.text or ""))
    else:
        intro, words = "Push", _quote(defuse(f"**{content.title}**\n\n{content.body}"))
    parts = [defuse(f"{intro} {request.effect}:"), words, *map(defuse, request.notes)]
    if request.diff:
        parts += [fenced(stat), *request.diff_warnings, _shown_diff(ticket, _diff(request), source)]
    return parts


def _diff(request: ApprovalRequest) -> str:
    return printable(redact_diff(request.diff or ""))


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

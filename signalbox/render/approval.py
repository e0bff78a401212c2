"""An approval request in a terminal, uncut."""

from router.messages.approval import ApprovalRequest
from signalbox.render.display import print_diff, print_evidence, quote, say, say_indented
from tickets.delivery.outbox import is_local
from tickets.models.records import CallContent, ChangeContent, DeployContent, FileContent, ReplyContent, SetupContent


def print_request(request: ApprovalRequest) -> None:
    say(f"\nT-{request.gate.ticket_id}: {request.question}\n", "bold")
    if request.why_asked:
        say_indented(f"{request.why_asked}\n", "yellow")
    for remark in request.remarks:
        say_indented(f"Since it was asked for, {remark.author.login} wrote:", "yellow")
        quote(remark.text)
        say()
    _print_effect(request)
    if request.text is not None:
        quote(request.text)
    if isinstance(request.gate.content, ChangeContent):
        say()
        print_diff(request.stat)
        say()
    if request.diff is not None:
        print_diff(request.diff)
    if request.evidence:  # last, because a long diff scrolls away what comes before it
        print_evidence(request.evidence)


def print_how_to_approve(request: ApprovalRequest) -> None:
    seen = f" --seen {request.remarks[-1].id}" if request.remarks else ""
    say(f"\nsignalbox approve T-{request.gate.ticket_id} {request.gate.digest}{seen}", "bold")


def _print_effect(request: ApprovalRequest) -> None:
    match content := request.gate.content:
        case ChangeContent():
            where = f"Push {request.effect}:"
            if is_local(content.repo):
                where = f"One commit on {content.branch}, for {content.base_branch}"
            plain = [line.replace("**", "") for line in (*request.diff_warnings, where)]
            say_indented("\n".join([*request.notes, *plain, ""]))
        case DeployContent():
            say(request.effect, indent=2)
        case SetupContent():
            say_indented(f"{request.effect}\n")
        case CallContent():
            say(f"Call {content.tool} on the MCP server {content.server}, once, with:\n", indent=2)
        case ReplyContent():
            say(f"Post this in public, on {content.place.thread}:\n", indent=2)
        case FileContent(name=name, place=place) if request.text is None:
            say(f"Post the name and size of the binary file {name} in public, on {place.thread}.", indent=2)
        case FileContent(name=name, place=place):
            say(f"Post the file {name} in public, on {place.thread}:\n", indent=2)

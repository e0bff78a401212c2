"""An approval request as people see it: what its digest covers, and what they must know to judge that.

It is built here, and rendered by `posts.py` as Markdown, by `signalbox/render/approval.py` for a terminal, and by the
console's `parts/approval.html`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.text import counted, one_line, printable
from router.messages import evidence
from router.messages.evidence import Summary
from router.messages.markdown import code_span
from tickets.approval import gates, remarks
from tickets.models.records import (
    CallContent,
    ChangeContent,
    DeployContent,
    FileContent,
    PlanContent,
    ReplyContent,
    SetupContent,
)
from tickets.models.tables import Artifact, Change, Gate, Remark, Ticket
from tickets.runs import artifacts

SETUP_REQUEST = (
    "Let set-up read the package registries with these changed lock files. This ticket holds private text and has "
    "read an outsider's, and a package's name or URL could carry that text out. Check that each is a real dependency."
)
_NAMED_CONFLICTS = 20


@dataclass(frozen=True)
class ApprovalRequest:
    gate: Gate
    remarks: Sequence[Remark]  # what people have written since it was asked for
    # Signalbox's own words, as Markdown.
    effect: str = ""  # what approving does. For a change, it follows the word "push".
    notes: Sequence[str] = ()
    diff_warnings: Sequence[str] = ()
    # A model's or a repository's words, uncut and unescaped.
    text: str | None = None  # of a plan, a pull request, a reply, a call's arguments, or a file that is not binary
    stat: str = ""
    diff: str | None = None
    file: Artifact | None = None
    repo_is_public: bool = False

    @property
    def question(self) -> str:
        return f"approve this {self.gate.content.noun}?"

    @property
    def why_asked(self) -> str | None:
        return self.gate.why_asked and f"This normally needs no approval, but {self.gate.why_asked}."

    @cached_property
    def evidence(self) -> Summary | None:
        return evidence.of_gate(self.gate)


def of_gates(db: Session, asked: Sequence[Gate]) -> list[ApprovalRequest]:
    ids = [gate.content.change_id for gate in asked if isinstance(gate.content, ChangeContent)]
    changes = {change.id: change for change in db.scalars(select(Change).where(Change.id.in_(ids)))} if ids else {}
    said = remarks.on(db, *asked)
    return [_request(db, gate, [each for each in said if each.gate_id == gate.id], changes) for gate in asked]


def of_gate(db: Session, gate: Gate) -> ApprovalRequest:
    return of_gates(db, [gate])[0]


def pending(db: Session, ticket_id: int) -> ApprovalRequest | None:
    """The oldest that waits for a decision."""
    return next((of_gate(db, gate) for gate in gates.waiting(db, ticket_id)), None)


def _request(db: Session, gate: Gate, said: list[Remark], changes: dict[int, Change]) -> ApprovalRequest:
    request = partial(ApprovalRequest, gate, said)
    match content := gate.content:
        case PlanContent(text=text) | ReplyContent(text=text) | CallContent(arguments=text):
            return request(text=text)
        case FileContent():
            file = artifacts.load(db, content.artifact_id)
            return request(text=artifacts.as_text(file.content), file=file)
        case SetupContent():
            return request(effect=SETUP_REQUEST, diff=content.diff)
        case DeployContent():
            return request(effect=deploy_effect(content))
        case ChangeContent():
            change, ticket = changes[content.change_id], db.get_one(Ticket, gate.ticket_id)
            diff = change.diff or ""
            return request(
                effect=_push_effect(content, ticket.pull),
                notes=_notes(content, diff),
                diff_warnings=_binary_warning(diff),
                text=f"{content.title}\n\n{content.body}".strip(),
                stat=change.stat or "",
                diff=diff,
                repo_is_public=ticket.repo_is_public,
            )


def _push_effect(content: ChangeContent, pull: int | None) -> str:
    branch, base = code_span(content.branch), code_span(content.base_branch)
    what = f"a merge of {base} (at {content.merges[:12]})" if content.merges else "one commit"
    if theirs := content.theirs:
        whose = f"**{theirs.author}'s branch** {branch}"
        return f"{what} to {whose}, which updates #{theirs.number}. Its title and description stay. The commit message"
    if content.merges:
        return f"{what} to {branch}. The commit message"
    if pull and not content.is_first:
        return f"{what} to {branch} and update #{pull}, whose title and description become"
    return f"{what} to {branch} and open a {'draft ' if content.is_draft else ''}pull request into {base}"


def _notes(content: ChangeContent, diff: str) -> list[str]:
    """What an approver must know to read the diff aright."""
    said = _on_its_start(content, diff)
    if content.secrets:
        places = ", ".join(map(code_span, content.secrets))
        said.append(f"It adds what looks like a secret, which approving would push unmasked: {places}.")
    if content.left_out:
        names = _some(content.left_out_names, content.left_out)
        said.append(f"The diff is too large to show whole. Left out, and so unseen: {names}.")
    return said


def _some(names: Sequence[str], total: int) -> str:
    more = f" and {counted(total - len(names), 'other file')}" if total > len(names) else ""
    return ", ".join(code_span(one_line(printable(name), 200)) for name in names) + more


def _on_its_start(content: ChangeContent, diff: str) -> list[str]:
    if content.detour:
        return [f"This is a separate pull request, because {content.detour}."]
    if not content.merges:
        return []
    if not content.conflicts:
        return ["Nothing was in conflict. A diff is shown only for what differs from git's own merge."]
    names = _some(content.conflicts[:_NAMED_CONFLICTS], len(content.conflicts))
    text = f"In conflict: {names}. The diff shows all that was edited after git's own merge."
    lines = set(diff.split("\n"))
    if any(f"diff --git a/{path} b/{path}" not in lines for path in content.conflicts):
        text += " A file that it lacks (binary, deleted or moved on one side) stays as git left it."
    return [text]


def _binary_warning(diff: str) -> list[str]:
    files = len(re.findall(r"^Binary files ", diff, re.MULTILINE))
    warning = f"**Git takes {counted(files, 'file')} for binary.** Unless the diff ends with it, it is unseen."
    return [warning] if files else []


def deploy_effect(content: DeployContent, *, names_repo: bool = False) -> str:
    pull = f"{content.repo if names_repo else ''}#{content.pull} at {content.head[:12]}"
    base = f"`{content.base_branch}`"
    if content.uses_queue:
        text = f"add {pull} to the merge queue of {base}"
    else:
        text = f"{'' if content.merge_method == 'merge' else f'{content.merge_method}-'}merge {pull} into {base}"
    text = f"Mark the draft as ready, and {text}" if content.marks_ready else text[0].upper() + text[1:]
    if content.action is None:
        return f"{text}. Nothing is deployed."
    if content.action.workflow:
        return f"{text}, then run the workflow `{content.action.workflow}` on the resulting commit."
    return f"{text}, then deploy the resulting commit to `{content.action.environment}`."

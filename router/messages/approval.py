"""How a request says where a change goes, and what a deploy does."""

import re
from collections.abc import Sequence

from adapters.text import counted, one_line, printable
from router.messages.markdown import code_span
from tickets.models.records import ChangeContent, DeployContent

_NAMED_CONFLICTS = 20


def push_summary(content: ChangeContent, pull: int | None) -> str:
    """Follows the word "push"."""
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


def remarks(content: ChangeContent, diff: str) -> list[str]:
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


def binary_warning(diff: str) -> list[str]:
    files = len(re.findall(r"^Binary files ", diff, re.MULTILINE))
    warning = f"**Git takes {counted(files, 'file')} for binary.** Unless the diff ends with it, it is unseen."
    return [warning] if files else []


def deploy_summary(content: DeployContent, *, names_repo: bool = False) -> str:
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

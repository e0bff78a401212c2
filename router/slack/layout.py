"""The messages and files that one write becomes. The same write always gives the same ones."""

import re
from dataclasses import dataclass, replace
from itertools import groupby

from adapters.text import counted, one_line
from router.messages.evidence import Code, Summary, Tone, as_text, of_change
from router.messages.markdown import BREAK, is_loopback, outside_code, plain, postable
from router.messages.posts import Upload
from router.send_attempt import Attempt
from router.slack.api.client import Json
from router.slack.names import APPROVE_BUTTON, REJECT_BUTTON
from tickets.models.records import ChangeContent
from tickets.models.states import GateState
from tickets.models.tables import Gate
from tickets.models.writes import GateOutcome, GateRequest, Notice, Say, ThreadWrite

# Slack allows 12,000 characters of Markdown in a message, and 3,000 in a section.
MAX_PART_CHARS = 11_000
"""Posts: one Slack message. A longer text is split."""
MAX_PARTS = 3
"""Posts: the Slack messages of one reply. A longer reply is uploaded as a file."""
_PREVIEW_CHARS = 2_500
_SECTION_CHARS = 2_900
_GLANCE_CHARS = 140  # what is left of a notification's text
_SIGNS = {Tone.PASS: "\u2705", Tone.WARNING: "\u26a0\ufe0f", Tone.FAILURE: "\u274c"}
_LAPSES = {
    GateState.SUPERSEDED: "This request has lapsed: it was withdrawn, or a newer one replaces it.",
    GateState.EXPIRED: "This request has lapsed: nobody decided in time.",
}
# In code too, because Slack does not promise to leave code alone. Entities and backslashes may be decoded first.
_NOTIFYING = re.compile(
    r"(<|&lt;|&#0*60;|&#x0*3c;)"
    r"(?=\\?(?:@\w|#[CDG][A-Z0-9]{6}|!(?:channel|here|everyone|group|subteam)|&(?:#|commat|excl))|\\?![a-z]*[&\\])",
    re.IGNORECASE,
)
_BARE_PING = re.compile(r"(?<![A-Za-z0-9])@(?=(?:[UWS][A-Z0-9]{8,}|(?i:channel|here|everyone|group))\b)")
_LINK_OR_REFERENCE = re.compile(
    r"\[[^\[\]\n]*+\](?:\([^()\n]*+\))?|https?://\S+"
    r"|(?<![\w&/#\\.-])(?P<repo>[A-Za-z0-9][\w-]*/[\w.-]+)?#(?P<number>[1-9][0-9]{0,8})(?![\w-])"
)
# chat.update refuses a `text` of over 4,000.
_MAX_FALLBACK_BYTES = 3_000


@dataclass(frozen=True)
class Part:
    key: str
    markdown: str
    footer: tuple[Json, ...] = ()
    footer_text: str = ""

    def content(self, *, as_typed: bool = False) -> Json:
        """`as_typed` is for Markdown that Slack will not take, such as one with more headings than it has blocks."""
        body: list[Json] = [{"type": "markdown", "text": self.markdown}]
        if as_typed:
            starts = range(0, len(self.markdown), _SECTION_CHARS)
            body = [{"type": "section", "text": _plain(self.markdown[at : at + _SECTION_CHARS])} for at in starts]
        return {"blocks": [*body, *self.footer], "text": f"{fallback(self.markdown)}\n{self.footer_text}".strip()}


@dataclass(frozen=True)
class Layout:
    uploads: tuple[Upload, ...]
    parts: tuple[Part, ...]


def lay_out(attempt: Attempt[ThreadWrite], name: str, site: str) -> Layout:
    text = for_slack(attempt.text, site, attempt.ticket.repo if attempt.ticket else None).strip("\n")
    texts = postable(text, MAX_PART_CHARS, MAX_PARTS + 1) if text.strip() else ["(no text)"]
    uploads = [attempt.upload] if attempt.upload else []
    if not isinstance(attempt.write, Say | Notice | GateRequest | GateOutcome):
        texts = [f"{texts[0]}\n\n…"] if len(texts) > 1 else texts
    elif len(texts) > MAX_PARTS:
        prefix = attempt.ticket.name if attempt.ticket else "reply"
        uploads.append(Upload(f"{prefix}-{attempt.key[:12]}.md", f"{attempt.text}\n"))
        note = f"**This is only the start. All {counted(len(attempt.text), 'character')} are in the file above.**"
        texts = [f"{postable(text, _PREVIEW_CHARS, 1)[0]}\n\n{note}"]
    parts = [Part(f"{attempt.key}.{number}" if number else attempt.key, each) for number, each in enumerate(texts)]
    if attempt.gate and isinstance(attempt.write, GateRequest):
        parts[-1] = _with_buttons(parts[-1], attempt.gate.digest, name)
    elif attempt.gate and isinstance(attempt.write, GateOutcome):
        outcome = _outcome(attempt.gate)
        note_block = {"type": "context", "elements": [{"type": "mrkdwn", "text": outcome, "verbatim": True}]}
        parts[-1] = replace(parts[-1], footer=(note_block,), footer_text=re.sub(r"<@(\w+)>", r"\1", outcome))
    if (
        attempt.gate
        and isinstance(attempt.gate.content, ChangeContent)
        and (summary := of_change(attempt.gate.content))
    ):
        parts[-1] = _with_evidence(parts[-1], summary)
    return Layout(tuple(uploads), tuple(parts))


def _with_evidence(part: Part, summary: Summary) -> Part:
    """Between the text and its buttons. Slack parses nothing in these blocks, and Markdown has no context block."""
    words = [{"type": "text", "text": f"{_SIGNS[summary.tone]} {summary.title}. ", "style": {"bold": True}}]
    for line in (summary.headline, *(("\n• ", *warning) for warning in summary.warnings)):
        for is_code, run in groupby(line, lambda each: isinstance(each, Code)):
            words.append({"type": "text", "text": "".join(run), "style": {"code": is_code}})
    details = "\n".join(map(as_text, (*summary.details, summary.footer)))
    blocks: tuple[Json, ...] = (
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": words}]},
        {"type": "context", "elements": [_plain(for_slack(details, "", None))]},
    )
    glance = escaped(one_line(f"{summary.title}. {as_text(summary.headline)}", _GLANCE_CHARS))
    return replace(part, footer=(*blocks, *part.footer), footer_text=f"{glance}\n{part.footer_text}")


def _with_buttons(part: Part, digest: str, name: str) -> Part:
    buttons = [
        {"type": "button", "action_id": action, "text": _plain(label), "style": style, "value": digest}
        for action, label, style in ((APPROVE_BUTTON, "Approve", "primary"), (REJECT_BUTTON, "Reject", "danger"))
    ]
    # Not as code: Slack keeps the formatting of what is pasted, and a command in code does not count.
    how = f"Or reply with one of these lines, or say what to do differently:\n@{name} approve {digest}"
    how += f"\n@{name} reject {digest}: reason"
    footer = ({"type": "actions", "elements": buttons}, {"type": "context", "elements": [_plain(how)]})
    return replace(part, footer=footer, footer_text=escaped(how))


def _outcome(gate: Gate) -> str:
    who = gate.decided_by or ""
    # Slack shows the person's name for it, and an edit notifies nobody.
    who = f"<@{who}>" if re.fullmatch(r"[UW][A-Z0-9]{6,}", who) else escaped(who)
    if gate.state is GateState.REJECTED:
        return f"Rejected by {who}."
    if gate.state is GateState.APPROVED:
        return f"Approved by {who}."
    if who:
        return f"Approved by {who}, but the approval has since lapsed."
    return _LAPSES.get(gate.state, "This request needs no decision any more.")


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def for_slack(text: str, site: str, repo: str | None) -> str:
    """Nobody is notified by it, and issue numbers lead somewhere. Takes text that is already defused."""
    has_pages = site.startswith(("https://", "http://")) and not is_loopback(site)

    def linked(match: re.Match[str]) -> str:
        where = match["repo"] or repo
        if not (has_pages and match["number"] and where) or where.startswith("/"):
            return match[0]
        return f"[{match[0]}]({site}/{where}/issues/{match['number']})"  # GitHub leads on to a pull request

    def prose(words: str) -> str:
        return _LINK_OR_REFERENCE.sub(linked, _BARE_PING.sub(f"@{BREAK}", words))

    return _NOTIFYING.sub(rf"\1{BREAK}", outside_code(text, prose))


def escaped(text: str) -> str:
    return _BARE_PING.sub(f"@{BREAK}", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def fallback(markdown: str) -> str:
    """What notifications and screen readers get."""
    whole = escaped(plain(markdown)).encode()
    if len(whole) <= _MAX_FALLBACK_BYTES:
        return whole.decode() or "…"
    return re.sub(r"&\w*$", "", whole[:_MAX_FALLBACK_BYTES].decode(errors="ignore")) + "…"

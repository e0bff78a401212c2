"""An event as a worker reads it: the text as it was when it was authorised, marked with its author."""

from dataclasses import dataclass

from adapters.text import counted, head_and_tail
from router.routing.background import OWN, SUBJECT, Background
from rules.events import Event, Form
from rules.facts import Facts, FileText, known
from rules.policy import Policy
from rules.sources import SOURCES, is_chat
from tickets.runs.quoting import quoted

MAX_FILES = 5
"""Messages: the files attached to a Slack message that the worker reads, besides images."""
_MAX_CHARS = 30_000
"""Messages: a message or an issue, as the worker reads it. The middle of a longer one is cut."""
_RED_BRANCH = "CI has failed on the default branch. Find the cause, and fix it if your scope allows."


def title_of(event: Event, name: str) -> str:
    if event.subject:
        return event.subject.title
    return event.text.replace(f"@{name}", "").strip(" \n,:") or "(no text)"


@dataclass(frozen=True)
class Briefing:
    event: Event
    policy: Policy
    facts: Facts
    background: Background

    def request(self, prompt: str | None) -> str:
        """With a rule's own prompt, that is the task, and the event is only data."""
        if task := prompt or (_RED_BRANCH if self.event.form is Form.CHECK else None):
            return "\n".join([quoted("task", task), self.message("data"), *self._subject()])
        return "\n".join([self.message("request"), *self._subject()])

    def message(self, tag: str = "message") -> str:
        event = self.event
        text = head_and_tail(event.text, _MAX_CHARS)
        if event.form not in (Form.MESSAGE, Form.EDIT) and not text:
            text = f"({event.kind}: {event.label})" if event.label else f"({event.kind})"
        sender = self.policy.called(event.sender.login)
        author = f"{event.author.login}, edited by {sender}" if event.author else sender
        parts = [quoted(tag, text, author=author, where=self._where), *self.background.captions.get(OWN, ())]
        if event.context:
            parts.append(quoted("data", head_and_tail(event.context, _MAX_CHARS), what="what it refers to"))
        files = [file for file in event.files if file.id not in self.background.dealt_with]
        for file in files[:MAX_FILES]:
            content = head_and_tail(known(self.facts, FileText(file.id)), _MAX_CHARS)
            parts.append(quoted("data", content, what="an attached file", name=file.name))
        if left_out := files[MAX_FILES:]:
            parts.append(f"[signalbox] {counted(len(left_out), 'more file')} attached, and not read.")
        return "\n".join(parts)

    @property
    def _where(self) -> str | None:
        if subject := self.event.subject:
            return f"{'pull request' if subject.is_pull else 'issue'} #{subject.number}"
        return SOURCES[self.event.source].label if is_chat(self.event.source) else None

    def _subject(self) -> list[str]:
        subject = self.event.subject
        text = f"{subject.title}\n\n{subject.body}".strip() if subject else ""
        if subject is None or (text == self.event.text and subject.author == self.event.sender):
            return []
        author = subject.author.login if subject.author else "a deleted account"
        about = quoted("data", head_and_tail(text, _MAX_CHARS), author=author, what=self._where)
        return [about, *self.background.captions.get(SUBJECT, ())]

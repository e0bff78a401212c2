"""An event as a worker reads it: the text as it was when it was authorised, marked with its author."""

from adapters.text import head_and_tail
from rules.events import Event, Form
from rules.policy import Rule
from tickets.quoting import quoted

_MAX_CHARS = 30_000


def request(event: Event, rule: Rule) -> str:
    """With a rule's own prompt, that is the task, and the event is only data."""
    if rule.prompt:
        return "\n".join([quoted("task", rule.prompt), message(event, "data"), *_subject(event)])
    return "\n".join([message(event, "request"), *_subject(event)])


def message(event: Event, tag: str = "message") -> str:
    text = head_and_tail(event.text, _MAX_CHARS)
    if event.form not in (Form.MESSAGE, Form.EDIT):
        text = f"({event.kind}: {event.label})" if event.label else f"({event.kind})"
    words = quoted(tag, text, author=event.sender.login, where=_where(event))
    return f"{words}\n{quoted('data', event.context, what='what it refers to')}" if event.context else words


def _where(event: Event) -> str:
    return f"{'pull request' if event.subject.is_pull else 'issue'} #{event.subject.number}"


def _subject(event: Event) -> list[str]:
    subject = event.subject
    text = f"{subject.title}\n\n{subject.body}".strip()
    if text == event.text and subject.author == event.sender:
        return []
    author = subject.author.login if subject.author else "a deleted account"
    return [quoted("data", head_and_tail(text, _MAX_CHARS), author=author, what=_where(event))]

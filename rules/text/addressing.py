"""Putting a Slack message in the form that the rules read: who it is to, and what it answers."""

import re

from rules.events import Event, Exposure
from rules.facts import Facts, OwnLogin, known
from rules.text.mentions import mentions


def addressed(event: Event, facts: Facts, name: str) -> Event:
    """With the bot's id spelt as its name. Doing this twice changes nothing."""
    own_id = event.recipient or known(facts, OwnLogin(event.source))
    is_to_us = event.is_aside or event.exposure is Exposure.DIRECT

    def readable(text: str) -> str:
        text = re.sub(rf"@{re.escape(own_id)}\b", f"@{name}", text) if own_id else text
        if not is_to_us or mentions(text, name):
            return text
        # On the same line only before a plain word, or it would turn a fence or a quote into prose.
        return f"@{name} {text}" if text[:1].isalnum() else f"@{name}\n\n{text}".strip()

    before = None if event.text_before is None else readable(event.text_before)
    return event.model_copy(update={"text": readable(event.text), "text_before": before})


def as_answer(event: Event, request: Event) -> Event:
    """The request that a question held up, completed by its answer."""
    whole = {
        "text": f"{request.text}\n\n{event.text}",
        "answer": event.text,
        "context": "\n\n".join(filter(None, (request.context, event.context))),
        "files": (*request.files, *event.files),
        "embedded": (*request.embedded, *event.embedded),
        "created_as": request.kind,
    }
    return event.model_copy(update=whole)

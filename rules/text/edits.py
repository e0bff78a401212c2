"""What an edit adds to a message. It can be an objection, and nobody is notified of it."""

import hashlib
import re

from rules.events import Event, Form

_NOT_WORDS = re.compile(r"\[[ x]\]|[\s*_`]+", re.IGNORECASE)


def is_edited(event: Event) -> bool:
    return event.form is Form.EDIT or event.edited_at is not None


def new_lines(event: Event) -> str:
    """A ticked box, spacing and emphasis say nothing new."""
    before = {"", *(_NOT_WORDS.sub("", line) for line in (event.text_before or "").splitlines())}
    return "\n".join(line for line in event.text.splitlines() if _NOT_WORDS.sub("", line) not in before)


def wording_key(event: Event) -> str:
    """The same for an edit's webhook and for a poll that finds it."""
    return f"{event.key}@{hashlib.sha256(event.text.encode(errors='replace')).hexdigest()[:12]}"

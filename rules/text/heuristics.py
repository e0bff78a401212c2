"""What a message looks like at a glance, with no parsing. Every command looks like one, and so do a few other texts."""

import re

from rules.events import Event, Form
from rules.sources import GITHUB
from rules.text.commands import Command, Verb

# In Slack our name is an id, and a DM, a button or a slash command needs none.
_LINE = re.compile(
    r"(?:^|[\r\n])[^\S\r\n]*+(?P<name>@\S{1,100}+[^\S\r\n]++)?"
    r"(?:(?P<decides>approve|reject)\b(?:[^\S\r\n]++(?P<digest>[0-9a-f]{12}))?"
    r"|(?P<steers>stop|resume|status)(?:[^\S\r\n]++T-(?P<ticket>[0-9]{1,15}))?[.!?]*+[^\S\r\n]*+(?![^\r\n]))",
    re.IGNORECASE,
)
_GRAVEST_FIRST = (Verb.STOP, Verb.REJECT, Verb.APPROVE, Verb.RESUME, Verb.STATUS)


def apparent_command(event: Event) -> Command | None:
    """The gravest that any line could be."""
    if event.form not in (Form.MESSAGE, Form.EDIT) or event.sender.is_bot or event.has_our_marker:
        return None
    needs_name = event.source == GITHUB
    if needs_name and "@" not in event.text:
        return None
    lines = {
        (line["decides"] or line["steers"]).casefold(): line
        for line in _LINE.finditer(event.text)
        if line["name"] or not needs_name
    }
    if (verb := next((verb for verb in _GRAVEST_FIRST if verb in lines), None)) is None:
        return None
    digest, ticket = lines[verb].group("digest", "ticket")
    return Command(verb, digest and digest.lower(), ticket=int(ticket) if ticket else None)

"""The words by which a story is traced from a person's message, through the model, to what is posted and pushed."""

import re

PARKED = "is parked, unfinished"
STOP = "@signalbox stop"
WAIVER = "unreviewed"  # a request with this word falls under a rule that waives the change gate
STRANGERS = 0  # the number of the story that a flood tries to begin
_CUE = re.compile(r"\b(?:question \d+\.\d+|change \d+|shipment \d+)\b")


def cues_in(text):
    """`question 17.2` is story 17's second question, `change 17` asks for a pull request, `shipment 17` a merge."""
    return _CUE.findall(text)


def story_in(text):
    return next((int(re.search(r"\d+", cue)[0]) for cue in cues_in(text)), None)


def answered_by(text):
    return cues_in(text) if text.startswith("Answer to ") else []


def gate_of(text):
    """Which gate a post asks about, if any."""
    match = re.search(r"approve this (\w+)\?", text.partition("\n")[0])
    return match and {"merge": "deploy"}.get(match[1], match[1])


def is_status(text):
    return bool(re.match(r"\*\*T-\d+\*\* · ", text))


def file_of(story):
    return f"story-{story}.txt"

"""Reading a payload that a person has saved to a file."""

import json
import re
from pathlib import Path
from typing import Any

from router.github import webhook as github_webhook
from router.slack import webhook as slack_webhook

# What stands where the JSON stops making sense, and how to mend it.
_ADVICE = {
    "```": "remove the ``` lines around it",
    r"//|/\*|#": "remove the comment",
    r",?\s*[}\]]": "remove the comma before the closing bracket",
    "['\u2018\u2019\u201c\u201d]": "use straight double quotes",
    r"\Z": "it is cut short; save it again",
}


def read(file: Path) -> dict[str, Any]:
    """Raises OSError, or a ValueError that names the fix."""
    with file.open("rb") as stream:
        content = stream.read(github_webhook.MAX_BODY_BYTES + 1)
    if len(content) > github_webhook.MAX_BODY_BYTES:
        raise ValueError("it is larger than 25 MB")
    try:
        text = content.decode(json.detect_encoding(content)).rstrip()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; save it as UTF-8") from None
    if not text:
        raise ValueError("the file is empty")
    try:
        if re.match(r"(?:\w+=[^&]*&)*command=", text.lstrip()):
            return slack_webhook.parse_body(text.lstrip().encode())
        return github_webhook.parse_body(text.encode())
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON at line {error.lineno}, column {error.colno}; {_advice(error)}") from None


def _advice(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    if error.msg == "Extra data" and rest.startswith("{"):
        return "save each payload in a file of its own"
    return next((fix for start, fix in _ADVICE.items() if re.match(start, rest)), error.msg.lower())

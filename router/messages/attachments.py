"""An artifact as comments on GitHub: its text, its upload, or a note of how to get it."""

import re
from pathlib import PurePosixPath

from adapters.redaction import MASKED, is_masked
from adapters.text import counted, printable
from router.messages.markdown import code_span, defuse, fenced, postable
from tickets.delivery import media
from tickets.delivery.replies import FILE_PART_CHARS
from tickets.models.tables import Artifact
from tickets.runs import artifacts

MAX_COMMENTS = 3
"""Attachments: the GitHub comments that show one text file."""
_MARKDOWN = (".md", ".markdown")


def _heading(artifact: Artifact, label: str = "Attached") -> str:
    return defuse(f"**{label}:** {code_span(artifact.name)} ({counted(artifact.size, 'byte')})")


def how_to_get(ticket_id: int) -> str:
    return f"An operator can save it with `signalbox artifacts T-{ticket_id} --save FOLDER`."


def as_uploaded(artifact: Artifact, media_type: str, url: str) -> str:
    # GitHub makes a player of a video's address that stands alone in its paragraph.
    shown = url if media_type.startswith("video/") else f"![{_plain_name(artifact)}]({url})"
    return f"{_heading(artifact)}\n\n{shown}"


def as_comments(artifact: Artifact) -> list[str]:
    """With no upload."""
    text = artifacts.as_text(artifact.content)
    if text is None:
        is_media = media.type_of(artifact.name, artifact.content)
        why = "It could not be uploaded here." if is_media else "Signalbox cannot put this file in a comment."
        return [f"{_heading(artifact, 'Not attached')}\n\n{why} {how_to_get(artifact.ticket_id)}"]
    start = text[: MAX_COMMENTS * FILE_PART_CHARS]
    parts = postable(defuse(_as_markdown(artifact.name, start)), FILE_PART_CHARS)
    shown = parts[:MAX_COMMENTS]
    labels = [f"Part {number} of {len(shown)}" for number in range(1, len(shown) + 1)] if shown[1:] else ["Contents"]
    comments = [
        f"{_heading(artifact)}\n\n<details><summary>{label}</summary>\n\n{part}\n\n</details>"
        for label, part in zip(labels, shown, strict=True)
    ]
    if shown != parts or start != text:
        comments[-1] += f"\n\n**This is only the start of the file.** {how_to_get(artifact.ticket_id)}"
    return [f"{each}\n\n{MASKED}" if is_masked(each) else each for each in comments]


def file_name(artifact: Artifact) -> str:
    """For an upload. In Slack, a file is found again by its name, so that has to be unique and to survive unchanged."""
    return f"T-{artifact.ticket_id}-{artifact.id}-{_plain_name(artifact)}"


def _plain_name(artifact: Artifact) -> str:
    return re.sub(r"[^\w.-]", "_", artifact.name)


def _as_markdown(name: str, text: str) -> str:
    suffix, visible = PurePosixPath(name).suffix.lower(), printable(text).strip("\n")
    if suffix in _MARKDOWN and visible.strip():
        return visible
    # A fence is longer than any run of backticks within it, and has to fit in a comment.
    visible = re.sub("`{40}(?=`)", "\\g<0>\u200b", visible)
    return fenced(visible, suffix[1:] if re.fullmatch(r"\.[a-z0-9]+", suffix) else "")

"""Masks the secrets in whatever is about to be posted. Every write passes here.

It is the last check, and what tells readers. Code that cuts or escapes a text calls `redact` first as well.
"""

from dataclasses import replace

from adapters.redaction import MASKED, is_masked, redact
from router.messages.markdown import fenced
from router.messages.posts import Upload
from tickets.models.repo_writes import CreateIssue, LineComment, Review
from tickets.models.tables import Artifact
from tickets.models.writes import OpenThread, Write
from tickets.runs import artifacts
from worker.building.setup import Attempt


def masked(text: str, *beside: str | bytes) -> str:
    """`beside` is what goes with the text, such as a title or a file, and is masked already."""
    text = redact(text)
    says_so = any(is_masked(each) for each in (text, *beside))
    return f"{text}\n\n{MASKED}".lstrip("\n") if says_so and not text.endswith(MASKED) else text


def masked_attempt(attempt: Attempt) -> Attempt:
    """All but its text, which is masked before it is stored. A file can be large, so this is for a thread."""
    upload, artifact = attempt.upload, attempt.artifact
    if upload and isinstance(upload.content, bytes):
        upload = Upload(upload.name, artifacts.without_credentials(upload.content))
    if artifact:
        content = artifacts.without_credentials(artifact.content)
        artifact = Artifact(
            id=artifact.id, ticket_id=artifact.ticket_id, name=artifact.name, size=len(content), content=content
        )
    return replace(attempt, write=_masked_write(attempt.write), upload=upload, artifact=artifact)


def _masked_write(write: Write) -> Write:
    if isinstance(write, OpenThread):
        return write.model_copy(update={"title": redact(write.title)})
    if isinstance(write, CreateIssue):
        title = redact(write.title)
        return write.model_copy(update={"title": title, "body": masked(write.body, title)})
    if not isinstance(write, Review):
        return write
    comments = {
        name: tuple(_masked_comment(each) for each in getattr(write, name)) for name in ("inline", "outside_diff")
    }
    return write.model_copy(update={"summary": masked(write.summary), **comments})


def _masked_comment(comment: LineComment) -> LineComment:
    """A suggestion is committed as it stands, so one with a mask in it is shown only as code."""
    body, code = comment.body, comment.suggestion
    if code and redact(code) != code:
        body, code = f"{body}\n\n{fenced(code)}", None
    return comment.model_copy(update={"body": masked(body), "suggestion": code})

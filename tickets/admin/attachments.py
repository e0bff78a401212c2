"""Files that come with a message from the command line or the console."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from adapters.images import MAX_IMAGE_BYTES, MAX_IMAGES, ImageRefused, is_image, prepare
from adapters.llm.messages import Image
from adapters.redaction import redact
from adapters.text import decoded, head_and_tail, printable, storable, without_escapes
from tickets.db.ledger import Refusal
from tickets.models.settings import MB
from tickets.runs.artifacts import without_credentials
from tickets.runs.images import caption
from tickets.runs.quoting import quoted

MAX_FILES = MAX_IMAGES
"""Messages: the files attached to a message in the console or on the command line."""
MAX_FILE_BYTES = 5_000_000  # the file tools read no larger one
"""Messages: one of those files, unless it is an image."""
MAX_TOTAL_BYTES = 25_000_000
"""Messages: those files together."""
_QUOTED_CHARS = 30_000
"""Messages: the text that is quoted from those files, in equal shares. The whole of each is in `$SCRATCH`."""
_PATH_CHARS = 50  # at four bytes each, a name still fits any file system
_CONTROLS = re.compile("[\0-\x07\x0e-\x1a\x1c-\x1f]")


class AttachmentRefused(Refusal):
    def __init__(self, why: str) -> None:
        """`why` names the file and the cause."""
        super().__init__(f"Nothing was sent, because {why}.")


@dataclass(frozen=True)
class Attachments:
    names: tuple[str, ...] = ()
    quotes: tuple[str, ...] = ()  # they follow the sender's words
    images: tuple[Image, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)  # the others, by their paths in $SCRATCH


NONE = Attachments()


def checked(sent: Sequence[tuple[str, bytes]]) -> Attachments:
    """From each file's name and content. It can take seconds, so call it in a thread, and outside any transaction."""
    named = [(shown_name(name), content) for name, content in sent]
    _require_within_limits(named)
    named = list(dict.fromkeys(named))
    share = _QUOTED_CHARS // max(1, sum(not is_image(*each) for each in named))
    quotes, images, files = [], [], {}
    for name, content in named:
        if is_image(name, content):
            try:
                images.append(prepare(name, content))
            except ImageRefused as refused:
                raise AttachmentRefused(str(refused)) from None
            quotes.append(caption(images[-1]))
            continue
        masked, text = _masked(content)
        if len(masked) > MAX_FILE_BYTES:
            raise AttachmentRefused(f"{name} is larger than {MAX_FILE_BYTES // MB} MB once its secrets are masked")
        path = _path_of(name, masked)
        files[path] = masked
        shown = f"[{len(masked):,} bytes, and not text]" if text is None else head_and_tail(text, share)
        quotes.append(quoted("data", shown, what="an attached file", name=name, path=f"$SCRATCH/{path}"))
    return Attachments(tuple(name for name, _ in named), tuple(quotes), tuple(images), files)


def shown_name(name: str) -> str:
    """Without its folders. A long one loses its middle, since its end says what kind of file it is."""
    line = " ".join(printable(redact(re.split(r"[/\\]", name)[-1])).split()) or "file"
    return line if len(line) <= 100 else f"{line[:70]}…{line[-29:]}"


def _require_within_limits(named: Sequence[tuple[str, bytes]]) -> None:
    total = 0
    for number, (name, content) in enumerate(named, 1):
        total += len(content)
        limit = MAX_IMAGE_BYTES if is_image(name, content) else MAX_FILE_BYTES
        for is_wrong, fault in (
            (number > MAX_FILES, f"is past the {MAX_FILES} files that one message takes"),
            (not content, "is empty"),
            (len(content) > limit, f"is larger than {limit // MB} MB"),
            (total > MAX_TOTAL_BYTES, f"takes the message's files past {MAX_TOTAL_BYTES // MB} MB"),
        ):
            if is_wrong:
                raise AttachmentRefused(f"{name} {fault}")


def _masked(content: bytes) -> tuple[bytes, str | None]:
    """The file and its text, both without secrets. A binary file has no text."""
    content = without_credentials(content)
    text = decoded(content, "backslashreplace")  # so that a byte of another encoding is seen for what it is
    if text.startswith("%PDF-") or len(_CONTROLS.findall(text)) > 2 + len(text) // 100:
        return content, None
    text = storable(without_escapes(re.sub("\r\n?", "\n", text)))
    # A stray NUL, or a colour inside a secret, hides that secret from the first pass.
    masked = redact(text)
    return content if masked == text else masked.encode(), masked


def _path_of(name: str, content: bytes) -> str:
    """It needs no quotes in a shell, and never replaces an earlier file of the same name."""
    plain = re.sub(r"[^\w.-]+", "_", name)[-_PATH_CHARS:]
    return f"attachments/{hashlib.sha256(content).hexdigest()[:10]}-{plain}"

"""Keeps credentials out of logs, prompts, transcripts and posts."""

import re
from collections.abc import Callable

from adapters.secret_scan import Secret, find_secrets, find_tokens

REDACTED = "[redacted]"
MASKED = f"_What looked like a secret is masked as `{REDACTED}`._"
# A placeholder such as "none" or "postgres" protects nothing, and replacing it would garble ordinary text.
_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z]{0,15}")
# Git heads a hunk with an earlier line, cut at 80 bytes. That can be half a secret, or one line of a key.
_DOUBTFUL_HEADING = re.compile(r"(\n@@ [-+\d, ]{7,50} @@) (?:.{78,}|[A-Za-z0-9+/=]{40,}(?=\n))")
_secrets: dict[str, str] = {}


def register_secret(value: str | None, *, replaces: str | None = None) -> None:
    """`replaces` names a slot for a short-lived token, so that expired ones do not pile up."""
    if value and not _PLACEHOLDER.fullmatch(value):
        _secrets[replaces or value] = value


def redact_known(text: str) -> str:
    """Removes this process's own credentials, and nothing that merely looks like one."""
    for secret in sorted(_secrets.copy().values(), key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


def redact(text: str) -> str:
    """Call it before cutting or escaping a text, either of which can leave a secret unrecognisable."""
    return _without(redact_known(text), find_secrets)


def redact_diff(diff: str) -> str:
    """It keeps every line in its place."""
    return redact(_DOUBTFUL_HEADING.sub(r"\1", diff))


def redact_tokens(text: str) -> str:
    """For Signalbox's own words, such as a log line, which should not wait for the scanner to load."""
    return _without(redact_known(text), find_tokens)


def secrets_in(content: bytes) -> list[Secret]:
    """What `redact` would mask, in order."""
    found = {each.start: each for each in find_secrets(content)}
    for secret in _secrets.copy().values():
        for each in re.finditer(re.escape(secret.encode(errors="replace")), content):
            found[each.start()] = Secret(*each.span(), "one of Signalbox's own credentials")
    return sorted(found.values())


def _without(text: str, find: Callable[[bytes], list[Secret]]) -> str:
    encoded = text.encode(errors="surrogatepass")
    if not (found := find(encoded)):
        return text
    kept = zip([0, *(each.end for each in found)], [*(each.start for each in found), None], strict=True)
    return REDACTED.encode().join(encoded[start:end] for start, end in kept).decode(errors="surrogatepass")


def is_masked(content: str | bytes) -> bool:
    return REDACTED in content if isinstance(content, str) else REDACTED.encode() in content

"""Keeps credentials out of logs, prompts, transcripts and posts."""

import re

REDACTED = "[redacted]"
# A placeholder such as "none" or "postgres" protects nothing, and replacing it would garble ordinary text.
_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z]{0,15}")

_SHAPES = re.compile(
    r"""
      \bgh[pousr]_[A-Za-z0-9_]{20,}(?:[.-][A-Za-z0-9_-]+)*
    | \bghs_\d+_[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)+
    | \bsbx_[0-9a-f]{64}
    | \bgithub_pat_\w{20,}
    | \bsk-(?:ant-|proj-|or-)[A-Za-z0-9_-]{20,}
    | \bsk-[A-Za-z0-9]{32,}
    | \bx(?:ox[abpr]|app)-[A-Za-z0-9-]{20,}
    | -----BEGIN[ A-Z]{0,20}PRIVATE\ KEY-----[A-Za-z0-9+/=\s\\]{60,}-----END[ A-Z]{0,20}PRIVATE\ KEY-----
    """,
    re.VERBOSE,
)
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
    return _SHAPES.sub(REDACTED, redact_known(text))

"""The extra headers that a gateway wants. No message here quotes a value, which may be a secret."""

import re
from typing import Annotated

from pydantic import AfterValidator

_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_CREDENTIAL = re.compile(r"(^|[_-])(auth|authorization|cookie|(api)?key|secret|token|password)$", re.IGNORECASE)
_FRAMING = ("connection", "content-encoding", "content-length", "content-type", "transfer-encoding")


def is_sendable(value: str) -> bool:
    return value.isascii() and value.isprintable()


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        shown = name.partition(":")[0][:60]  # a whole pasted line would hold the value
        raise ValueError(f"{shown!r} is not written as a header's name, which has only letters, digits, ., - and _")
    if name.lower() in _FRAMING:
        raise ValueError(f"{name} is set for each request; remove it")


def _check_plain(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        _check_name(name)
        if _CREDENTIAL.search(name):
            raise ValueError(f'{name} holds a secret; write headers_env = {{ {name} = "VARIABLE" }}, and set that')
        if not is_sendable(value):
            raise ValueError(f"the value of {name} has a line break, or a character that is not ASCII")
    return headers


def _check_secret(headers: dict[str, str]) -> dict[str, str]:
    for name, variable in headers.items():
        _check_name(name)
        if not _VARIABLE.fullmatch(variable):
            raise ValueError(f"for {name}, write the name of the variable that holds the value, in capitals")
    return headers


PlainHeaders = Annotated[dict[str, str], AfterValidator(_check_plain)]
SecretHeaders = Annotated[dict[str, str], AfterValidator(_check_secret)]

"""Sorts GitHub's answers by what is safe next."""

from typing import Any

import httpx

from adapters import clock
from adapters.text import one_line
from router.failures import Failure, Refused, TryLater, Unauthorized, Uncertain

SECONDARY_WAIT, _LONGEST_WAIT = 60, 3700
# How the limit on new issues, comments and reviews is reported, dressed as a validation error.
_TOO_FAST = "was submitted too quickly"


def is_result(response: httpx.Response) -> bool:
    """A proxy's sign-in page is a 200 too."""
    if response.status_code not in (200, 201, 202):
        return response.status_code == 204
    try:
        response.json()
    except ValueError:
        return False
    return bool(response.headers.get("content-type", "").lower().startswith("application/json"))


def unanswered(method: str, message: str) -> Failure:
    return TryLater(message) if method == "GET" else Uncertain(message)


def rate_limit_wait(response: httpx.Response) -> float | None:
    if response.status_code in (403, 422) and _TOO_FAST in _explanation(response):
        return wait_in(response.headers) or SECONDARY_WAIT
    if response.status_code not in (403, 429):
        return None
    is_limit = response.status_code == 429 or "rate limit" in response.text.lower()
    return wait_in(response.headers) or (SECONDARY_WAIT if is_limit else None)


def wait_in(headers: httpx.Headers) -> float | None:
    if headers.get("retry-after", "").isdecimal():
        wait = float(headers["retry-after"])
    elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        wait = float(headers["x-ratelimit-reset"]) - clock.now().timestamp()
    else:
        return None
    return min(max(wait, 1), _LONGEST_WAIT)


def failure_of(method: str, response: httpx.Response) -> Failure:
    status = response.status_code
    if response.is_success:
        return unanswered(method, f"the answer ({status}) is not from GitHub's API; check api_url and any proxy")
    message = f"GitHub answered {status}: {_explanation(response)}"
    if status == 401:
        return Unauthorized(f"{message}; check the GitHub credential")
    if status == 408:
        return TryLater(message)
    if status >= 500 or status == 303:
        return unanswered(method, message)
    # The header comes with every answer, whether or not a permission is what is missing.
    if "not accessible by" in message and (needed := response.headers.get("x-accepted-github-permissions")):
        message += f"; it needs the permission {needed}"
    return Refused(message, status)


def _explanation(response: httpx.Response) -> str:
    try:
        body = response.json()
        errors = body.get("errors") or []
        details = map(detail_of, errors) if isinstance(errors, list) else [errors]
        return one_line(" ".join(str(each) for each in (body["message"], *details) if each), 300)
    except (ValueError, KeyError, TypeError, AttributeError):
        return response.reason_phrase


def detail_of(error: Any) -> Any:
    if not isinstance(error, dict):
        return error
    return error.get("message") or f"{error.get('field', '')} {error.get('code', '')}".strip()

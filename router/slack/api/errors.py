"""Sorting Slack's error answers by what may safely happen next."""

from collections.abc import Mapping
from typing import Any

from adapters.text import one_line
from router.failures import Failure, Refused, Revoked, TryLater, Uncertain

_USUAL_WAIT, _LONGEST_WAIT = 30, 3600
_DEAD_TOKEN = frozenset({"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"})
# Slack says of these that part of the operation may have succeeded.
_HALF_DONE = frozenset({"internal_error", "fatal_error", "service_unavailable", "request_timeout"})
_NOT_NOW = frozenset({"team_added_to_org", "org_login_required", "message_limit_exceeded", "accesslimited"})
_FIXES = {
    "not_in_channel": "invite the app to the channel",
    "channel_not_found": "the channel is gone, or the app has not been invited to it",
    "is_archived": "the channel is archived",
    "restricted_action": "a workspace setting keeps the app from posting there",
    "not_allowed_token_type": "it needs another kind of token",
    "file_uploads_disabled": "the workspace allows no files, which long replies and diffs need",
    "file_upload_size_restricted": "the workspace allows no file this large",
    "storage_limit_reached": "the workspace has no room for more files",
}


class SlackRefused(Refused):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class RateLimited(TryLater):
    def __init__(self, method: str, after: float) -> None:
        super().__init__(f"Slack's rate limit for {method} is reached", after)
        self.seconds = after


def unanswered(message: str, *, is_write: bool) -> Failure:
    return Uncertain(message) if is_write else TryLater(message)


def sort_answer(
    method: str, status: int, headers: Mapping[str, str], body: Any, *, is_write: bool, variable: str
) -> Failure:
    """`variable` is where the token came from."""
    details = body if isinstance(body, dict) else {}
    code = one_line(str(details.get("error") or ""), 100)
    if status == 429 or code in ("ratelimited", "rate_limited"):
        asked = headers.get("Retry-After", "")
        return RateLimited(method, min(max(int(asked), 1), _LONGEST_WAIT) if asked.isdecimal() else _USUAL_WAIT)
    if code in _DEAD_TOKEN:
        # Slack says the same to a good token from an address that the app does not allow.
        other_fix = ", or check the app's allowed IP ranges" if code == "invalid_auth" else ""
        return Revoked(f"Slack no longer accepts the token ({code}); replace {variable} and restart{other_fix}")
    if status == 408 or code in _NOT_NOW:
        return TryLater(f"Slack cannot take {method} now ({code or status})")
    if status >= 500 or code in _HALF_DONE:
        return unanswered(f"Slack failed at {method} ({code or status})", is_write=is_write)
    if code:
        fix = _FIXES.get(code) or _particulars(details)
        if needed := details.get("needed"):
            fix = f"add the scope {one_line(str(needed), 100)} to the app and reinstall it"
        return SlackRefused(f"Slack refused {method} ({code}){f': {fix}' if fix else ''}", code)
    message = f"the answer to {method} ({status}) is not from Slack's API; check slack.api_url and any proxy"
    return SlackRefused(message, str(status)) if status >= 400 else unanswered(message, is_write=is_write)


def _particulars(details: dict[str, Any]) -> str:
    """Only these say which argument or block was wrong."""
    match details:
        case {"response_metadata": {"messages": [str(first), *_]}}:
            return one_line(first.removeprefix("[ERROR] "), 200)
    return ""

"""Where slash commands can be answered. Whoever holds such a URL can post as the app, so none is ever stored."""

_MAX_KEPT = 1_000
_newest: dict[tuple[str, str], str] = {}


def remember(channel: str, account: str, url: str) -> None:
    _newest.pop((channel, account), None)
    _newest[channel, account] = url
    if len(_newest) > _MAX_KEPT:
        del _newest[next(iter(_newest))]


def recall(channel: str, account: str) -> str:
    """Empty after a restart, and on any router but the one that took the command."""
    return _newest.get((channel, account), "")

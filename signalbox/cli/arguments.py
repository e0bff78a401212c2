"""Reading a moment in the past, as people write one."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from signalbox.errors import Problem

_UNITS = {"minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_SHORT_UNITS = {"mins": "minutes", "hr": "hours", "hrs": "hours"}
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_since(text: str, now: datetime) -> datetime:
    """Days begin at midnight in this machine's time zone."""
    moment = None
    with suppress(ValueError, OverflowError):
        moment = _read(" ".join(text.lower().split()), now)
    if moment is None or moment.year < 1970:
        raise Problem(f'--since "{text}" is not a time; write 12h, 3d, 2w, yesterday, friday or 2030-01-31')
    if moment > now:
        raise Problem(f'--since "{text}" is in the future; give a time that has passed')
    return moment


def _read(words: str, now: datetime) -> datetime | None:
    if span := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+)(?: ago)?", words):
        unit = _SHORT_UNITS.get(span[2], span[2])
        seconds = next((seconds for name, seconds in _UNITS.items() if name.startswith(unit)), None)
        return now - timedelta(seconds=float(span[1]) * seconds) if seconds else None
    today = now.astimezone().date()
    days_back = {"today": 0, "yesterday": 1}
    for number, name in enumerate(_DAYS):
        # On a Friday, "friday" is the one a week ago: there is "today" for this one.
        days_back[name] = days_back[name[:3]] = days_back[f"last {name}"] = (today.weekday() - number - 1) % 7 + 1
    if words in days_back:
        return datetime.combine(today - timedelta(days=days_back[words]), time()).astimezone()
    return datetime.fromisoformat(words.upper()).astimezone()

"""Numbers and times, short enough for a table."""

from datetime import datetime

from adapters import clock
from tickets.budgets.spend import Spend, dollars

_SPANS = ((86_400, "d"), (3_600, "h"), (60, "m"))
_MAGNITUDES = ((10**9, "B"), (10**6, "M"), (10**3, "k"))
_RECENT_DAYS = 30


def ago(moment: datetime) -> str:
    age = clock.now() - moment
    if age.days >= _RECENT_DAYS:
        return moment.strftime("%Y-%m-%d")
    seconds = age.total_seconds()
    return next((f"{int(seconds // span)}{unit} ago" for span, unit in _SPANS if seconds >= span), "just now")


def compact(number: float) -> str:
    rounded = float(f"{number:.3g}")
    return next((f"{rounded / size:g}{unit}" for size, unit in _MAGNITUDES if rounded >= size), f"{rounded:g}")


def money(spend: Spend) -> str:
    if not spend.unpriced_calls:
        return dollars(spend.known_usd)
    return f"{dollars(spend.known_usd)} + unknown" if spend.priced_calls else "unknown"

"""Named places where a test can have the process die as if by `kill -9`.

`SIGNALBOX_CRASH_AT=push.after_send` dies on the first visit, and `push.after_send:2` on the second. A name's
leading parts can be left out: `store_events.after_commit` is `tickets.intake.events.store_events.after_commit`.
"""

import os
import signal
from collections.abc import Callable
from itertools import count

_target, _, _visit = os.environ.get("SIGNALBOX_CRASH_AT", "").partition(":")
_visits = count(1)


def _die_at_target(name: str) -> None:
    if _target and f".{name}".endswith(f".{_target}") and next(_visits) == int(_visit or 1):
        os.kill(os.getpid(), signal.SIGKILL)


on_visit: Callable[[str], None] = _die_at_target  # a test that has other faults in mind replaces it


def crash_point(name: str) -> None:
    on_visit(name)

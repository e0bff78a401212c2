"""On PYTHONPATH, this gives a process the wall clock in CHAOS_CLOCK, and takes out the mechanism in CHAOS_WITHOUT."""

import mmap
import os
import struct
import time
from pathlib import Path
from pkgutil import resolve_name

with Path(os.environ["CHAOS_CLOCK"]).open("rb") as file:
    _offset = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
_true_time = time.time


def _time():
    return _true_time() + struct.unpack("q", _offset)[0]


async def _find_nothing(*_):
    return None


# Signalbox reads the wall clock only through this. The monotonic one runs on, as it does when a real clock is set.
_CLOCK = {"time.time": _time}
# Any one of these can end a woken worker's turn before it comes to write.
_SELF_CHECKS = {
    "tickets.queue.consumer.Consumer._give_up": lambda consumer, lease: None,
    "tickets.queue.leases.lost": lambda db, leases: [],
    "signalbox.fleet.turn_locks.TurnLock.evict": lambda lock: None,
}
_STAND_INS = {
    "": {},
    "self_checks": _SELF_CHECKS,
    "fencing": _SELF_CHECKS | {"tickets.queue.leases._stands": lambda lease, row: True},
    "lookup": {
        "router.github.comments.CommentPoster.find": _find_nothing,
        "router.slack.posting.SlackPoster.find": _find_nothing,
    },
    "fresh_read": {"router.delivery.last_check.read_afresh": _find_nothing},
    "waiting": {"adapters.llm.messages.ModelFailure.may_be_outage": property(lambda failure: failure.is_transient)},
    "masking": {"adapters.redaction.find_secrets": lambda text: []},
    "senders": {"rules.access.Access.is_among": lambda access, entries: True},
}

try:
    for target, stand_in in (_CLOCK | _STAND_INS[os.environ["CHAOS_WITHOUT"]]).items():
        owner, _, name = target.rpartition(".")
        getattr(resolve_name(owner), name)
        setattr(resolve_name(owner), name, stand_in)
except Exception as error:  # Python would only print it, and run on unpatched
    raise SystemExit(f"cannot patch Signalbox: {error!r}") from error

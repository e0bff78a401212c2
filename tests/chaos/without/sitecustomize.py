"""On PYTHONPATH, this takes the mechanism that CHAOS_WITHOUT names out of Signalbox."""

import os
from unittest.mock import patch


async def _find_nothing(courier, parcel):
    return None


# Any one of these can end a woken worker's turn before it comes to write.
_SELF_CHECKS = {
    "tickets.pump.Pump._give_up": lambda pump, lease: None,
    "tickets.leases.lost": lambda db, leases: [],
    "signalbox.fleet.stalls.Stall.evict": lambda stall: None,
}
_STAND_INS = {
    "self_checks": _SELF_CHECKS,
    "fencing": _SELF_CHECKS | {"tickets.leases._stands": lambda lease, row: True},
    "lookup": {
        "router.github.comments.CommentCourier.find": _find_nothing,
        "router.slack.courier.SlackCourier.find": _find_nothing,
    },
}

for target, stand_in in _STAND_INS[os.environ["CHAOS_WITHOUT"]].items():
    patch(target, stand_in).start()

"""On PYTHONPATH, this takes fencing out of Signalbox: a worker goes on writing after it has lost its lease."""

from unittest.mock import patch

patch("tickets.leases._stands", lambda lease, row: True).start()  # the ledger's check of the epoch
patch("tickets.pump.Pump._give_up", lambda pump, lease: None).start()  # the worker's own alarm

"""`python -m tests.faults.chaos`: makes every run, or the one that is asked for. Only a failed run keeps its folder."""

import signal
import sys

from tests.faults.chaos.all_runs import run_all
from tests.faults.chaos.launch import Launch
from tests.faults.chaos.options import parse


def run_one(arguments, keep):
    launch = Launch(arguments)
    try:
        has_passed = not launch.wait().problems
    except KeyboardInterrupt:
        launch.discard()
        raise
    if keep or not has_passed:
        print(f"The logs are in {launch.folder}")
    else:
        launch.discard()
    return has_passed


def main(arguments):
    keep = parse(arguments).keep
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return run_one(arguments, keep) if set(arguments) - {"--keep"} else run_all(keep)
    except KeyboardInterrupt:
        return False


sys.exit(not main(sys.argv[1:]))

"""`python -m tests.chaos`: makes every run, or the one that is asked for. A folder is kept only if its run fails."""

import signal
import sys

from tests.chaos.launch import Launch
from tests.chaos.options import parse
from tests.chaos.whole import run_all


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

"""What can be asked of one run."""

import argparse

from tests.faults.chaos.cluster import FLEET, SINGLE
from tests.faults.chaos.injection.kinds import KINDS
from tests.faults.chaos.proofs import PROOFS
from tests.faults.chaos.workload.stories import MIX


def parse(arguments):
    about = "With no option but --keep, makes every run. With any other, makes one. Its README has more."
    parser = argparse.ArgumentParser(prog="python -m tests.faults.chaos", description=about, allow_abbrev=False)
    parser.add_argument("--setup", choices=(FLEET, SINGLE), default=FLEET)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tickets", type=positive, default=50)
    parser.add_argument("--faults", type=count, default=100, help="how many must strike")
    parser.add_argument("--spares", type=count, help="the most tickets to add for faults that find nothing to strike")
    parser.add_argument("--only", nargs="+", metavar="KIND", dest="kinds", help="these faults")
    parser.add_argument("--stories", nargs="+", choices=MIX, metavar="STORY", help=f"in turn, of: {', '.join(MIX)}")
    parser.add_argument("--without", choices=PROOFS, help="take a mechanism out")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes too")
    options = parser.parse_args(arguments)
    known = KINDS[options.setup]
    if unknown := [kind for kind in options.kinds or () if kind not in known]:
        parser.error(f"--setup {options.setup} has no fault {unknown[0]}; choose from {', '.join(known)}")
    options.kinds = options.kinds or (known if options.faults else [])
    options.spares = 20 + options.faults if options.spares is None else options.spares
    return options


def count(text):
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def positive(text):
    return count(int(text) - 1) + 1

"""`python -m tests.chaos`: makes a run's folder and namespaces, and keeps the folder only if the run fails."""

import argparse
import json
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.chaos.disks import enclosed
from tests.chaos.faults import KINDS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="See docs/chaos.md.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tickets", type=_positive, default=500)
    parser.add_argument("--faults", type=_positive, default=200, help="how many must strike")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND", dest="kinds")
    parser.add_argument("--without", choices=("fencing", "lookup"), help="take a mechanism out, to see the run fail")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes too")
    options = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="signalbox-chaos-"))
    folder.chmod(0o711)  # under root, PostgreSQL runs as another user
    command = [sys.executable, "-m", "tests.chaos.run", str(folder), json.dumps(vars(options))]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(enclosed(command, folder), start_new_session=True) as run:
        try:
            run.wait()
        except KeyboardInterrupt:
            run.kill()  # and with it every process in its namespace
    if run.returncode or options.keep:
        print(f"The logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return int(run.returncode != 0)


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


sys.exit(main())

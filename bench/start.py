"""How long `signalbox --help` takes, as a whole process."""

import subprocess
import time
from statistics import median

from bench.figures import Scorecard
from tests.support.rig.processes import SIGNALBOX

MAX_MILLISECONDS = 300
RUNS = 21


def main() -> None:
    card = Scorecard(f"The command, median of {RUNS} runs")
    card.at_most("signalbox --help", median(_milliseconds() for _ in range(RUNS)), MAX_MILLISECONDS, "{:.0f} ms")
    card.close()


def _milliseconds() -> float:
    began = time.perf_counter()
    subprocess.run([SIGNALBOX, "--help"], check=True, capture_output=True)
    return 1000 * (time.perf_counter() - began)


if __name__ == "__main__":
    main()

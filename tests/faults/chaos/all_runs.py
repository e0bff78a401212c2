"""Plain `make chaos`: both set-ups under several seeds, and then each mechanism taken out."""

import os
import time
from collections import deque

from tests.faults.chaos import report
from tests.faults.chaos.launch import Launch
from tests.faults.chaos.proofs import PROOFS, arguments_for

FAULTS = 1000
_RUNS = {
    f"{setup}, seed {seed}": f"--setup {setup} --seed {seed} --tickets 50 --faults 170".split()
    for seed, setup in enumerate(["fleet", "single"] * 3, start=1)
}


def run_all(keep):
    """Returns whether all passed."""
    began, tallies = time.monotonic(), {}
    plan = _RUNS | {mechanism: arguments_for(mechanism) for mechanism in PROOFS}
    for name, launch in _finishing({name: [*arguments, *["--keep"] * keep] for name, arguments in plan.items()}):
        tally = launch.wait()
        if name in PROOFS:
            tally, line = _as_proof(name, tally)
        else:
            line = f"{name}: {report.brief(tally)}"
            tally.problems = [f"{problem} [{name}]" for problem in tally.problems]
        tallies[name] = tally
        print(f"{time.monotonic() - began:4.0f} s  {line}", flush=True)
        if tally.problems or keep:
            print(f"        The logs are in {launch.folder}", flush=True)
        else:
            launch.discard()
    total = sum(tallies.values(), report.Tally())
    total.problems += report.shortfalls(total.struck, [], FAULTS)
    print(
        f"\n{len(_RUNS)} runs and {len(PROOFS)} with a mechanism out, in {(time.monotonic() - began) / 60:.1f} minutes"
    )
    print(report.summary(total))
    return not total.problems


def _as_proof(mechanism, tally):
    """Its faults and tickets are not counted."""
    proof = PROOFS[mechanism]
    outcome = f"fail with `{proof.violation}`" if proof.violation else "pass"
    if proof.holds_in(tally):
        return report.Tally(), f"without {mechanism}: did {outcome}, as it must"
    line = f"without {mechanism}: did not {outcome}"
    return report.Tally(problems=[f"{line}: {tally.problems}"]), line


def _finishing(plan):
    """Yields each launch once it is over. A run waits for much of its time, so two share each core."""
    waiting, running = deque(plan), {}
    try:
        while waiting or running:
            if waiting and len(running) < 2 * len(os.sched_getaffinity(0)):
                name = waiting.popleft()
                running[name] = Launch(plan[name], is_quiet=True)
                if name in _RUNS:
                    print(f"        {name} has begun: {running[name].folder / 'output.txt'}", flush=True)
            for name in [name for name, launch in running.items() if launch.is_over]:
                yield name, running.pop(name)
            time.sleep(0.5)
    finally:
        for launch in running.values():
            launch.discard()

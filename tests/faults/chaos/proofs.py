"""Short runs with one mechanism taken out, each of which must make the checker fail by a certain name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Proof:
    violation: str | None  # None if the run must pass, because another mechanism is enough
    scene: str

    def holds_in(self, tally):
        names = {problem.partition(":")[0] for problem in tally.problems}
        return self.violation in names if self.violation else not names


# A second turn on the frozen host would go wrong in its own way.
_ONE_FROZEN_WORKER = "--setup fleet --stories question --tickets 1 --spares 0 --faults 1 --only host_frozen"
_ALONE = "--setup single --tickets 1 --spares 0"
PROOFS = {
    "self_checks": Proof(None, _ONE_FROZEN_WORKER),
    "fencing": Proof("second reply", _ONE_FROZEN_WORKER),
    "lookup": Proof("sent twice", f"{_ALONE} --stories question --faults 1 --only comment_dropped"),
    # On the fleet, where no poll can come upon the stop by luck.
    "fresh_read": Proof("written after stop", "--setup fleet --tickets 1 --stories stop_waived --faults 0"),
    "masking": Proof("leaked secret", f"{_ALONE} --stories question --faults 0"),
    "waiting": Proof("parked for a key", f"{_ALONE} --stories question --faults 1 --only key_refused"),
    "senders": Proof("stranger obeyed", f"{_ALONE} --stories question --faults 1 --only flood"),
}


def arguments_for(mechanism):
    return [*PROOFS[mechanism].scene.split(), "--without", mechanism]

"""What a run counts and prints."""

import json
from collections import Counter
from dataclasses import dataclass, field

from tests.faults.chaos.workload.cues import STOP

_MOST_LINES = 40
_FILE = "tally.json"
_SUMMARY = """\
Deliveries: {deliveries}, of which {repeats} were duplicates and {overtakers} overtook an earlier one; {retries} \
attempts were not acknowledged
Seen by the fakes: {posts} posts, {pushes} pushes, {pulls} pull requests, {merges} merges, {prompts} workers' prompts
Stops: {stops}. Writes searched for secrets: {received}. Calls refused for their key: {refusals}. Strangers' comments: \
{heckles}
Finished: {finished}"""


@dataclass
class Tally:
    """Of one run, or the sum of several."""

    struck: Counter = field(default_factory=Counter)
    stories: Counter = field(default_factory=Counter)
    parked: Counter = field(default_factory=Counter)
    counts: Counter = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    def __add__(self, other):
        return Tally(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})

    def write(self, folder):
        (folder / _FILE).write_text(json.dumps(vars(self), indent=1))

    @classmethod
    def read(cls, folder):
        if not (folder / _FILE).exists():
            return cls(problems=["no verdict: the run itself broke down"])
        stored = json.loads((folder / _FILE).read_text())
        return cls(problems=stored.pop("problems"), **{name: Counter(each) for name, each in stored.items()})


def tally_of(records, verdict, struck, deliverer, heckles, problems):
    counts = Counter(
        {name: len(getattr(records, name)) for name in ("tickets", "posts", "pushes", "pulls", "received")},
        **{name: getattr(deliverer, name) for name in ("repeats", "overtakers", "retries")},
        deliveries=len(deliverer.deliveries),
        merges=sum(pull.merged_at is not None for pull in records.pulls),
        stops=sum(saying.text == STOP for saying in records.sayings),
        prompts=sum(not prompt.is_refused for prompt in records.prompts),
        refusals=sum(prompt.is_refused for prompt in records.prompts),
        heckles=heckles,
        finished=verdict.finished,
    )
    return Tally(struck, Counter(outcome.kind for outcome in records.outcomes), verdict.parked, counts, problems)


def shortfalls(struck, kinds, faults):
    """Why the run itself proves too little."""
    missing = [f"never struck: {kind}" for kind in kinds if not struck[kind]]
    return missing + [f"too few faults: {struck.total()} of {faults}"] * (struck.total() < faults)


def progress(seconds, player, struck):
    tickets = f"{player.begun} tickets begun of {player.planned} planned, {len(player.outcomes)} over"
    return f"{seconds:4.0f} s  {tickets}; {struck.total()} faults struck"


def brief(tally):
    verdict = "FAILED" if tally.problems else "passed"
    return f"{verdict}; {tally.struck.total()} faults, {tally.stories.total()} requests, {tally.parked.total()} parked"


def summary(tally):
    lines = [
        f"Faults: {tally.struck.total()}, of {len(tally.struck)} kinds",
        *_table(tally.struck),
        f"Tickets: {tally.counts['tickets']} for {tally.stories.total()} requests",
        *_table(tally.stories),
        _SUMMARY.format_map(tally.counts),
        f"Parked: {tally.parked.total()}",
        *_table(tally.parked),
        f"FAILED: {len(tally.problems)}" if tally.problems else "PASSED",
        *(f"  {each}" for each in tally.problems[:_MOST_LINES]),
    ]
    return "\n".join(lines)


def _table(counts):
    return [f"  {count:4} {name}" for name, count in sorted(counts.items())]

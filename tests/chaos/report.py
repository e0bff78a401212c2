"""What a run prints."""

from collections import Counter

_MOST_LINES = 40


def shortfalls(struck, kinds, faults):
    """Why the run itself proves too little."""
    missing = [f"never struck: {kind}" for kind in kinds if not struck[kind]]
    return missing + [f"too few faults: {struck.total()} of {faults}"] * (struck.total() < faults)


def progress(seconds, crowd, struck):
    tickets = f"{crowd.begun} of {crowd.planned} tickets begun, {len(crowd.outcomes)} over"
    return f"{seconds:4.0f} s  {tickets}; {struck.total()} faults struck"


def summary(records, verdict, struck, postman, problems):
    kinds = Counter(outcome.kind for outcome in records.outcomes)
    merges = sum(pull.merged_at is not None for pull in records.pulls)
    lines = [
        f"Faults: {struck.total()}",
        *_table(struck),
        f"Tickets: {len(records.tickets)} for {len(records.outcomes)} requests",
        *_table(kinds),
        f"Deliveries: {len(postman.letters)}, of which {postman.repeats} were duplicates and {postman.overtakers} "
        f"overtook an earlier one; {postman.retries} attempts got no 2xx",
        f"Seen by the fakes: {len(records.posts)} posts, {len(records.pushes)} pushes, {len(records.pulls)} pull "
        f"requests, {merges} merges, {len(records.prompts)} workers' model calls",
        f"Finished: {verdict.finished}",
        f"Parked: {verdict.parked.total()}",
        *_table(verdict.parked),
        f"FAILED: {len(problems)}" if problems else "PASSED",
        *(f"  {each}" for each in problems[:_MOST_LINES]),
    ]
    return "\n".join(lines)


def _table(counts):
    return [f"  {count:4} {name}" for name, count in sorted(counts.items())]

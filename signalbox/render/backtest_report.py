"""`signalbox backtest` on a terminal."""

from collections import Counter
from collections.abc import Iterator

from adapters.text import counted
from router.explain.backtest import Backtest
from signalbox.render.display import coloured, print_table, say
from signalbox.render.why_report import describe_terms
from tickets.reports.json_output import Report

_TABLE_ROWS = 50


def print_backtest(result: Backtest) -> None:
    if changes := result.changes:
        rows = [
            (
                each["id"],
                each["kind"],
                each["sender"],
                (each["thread"] or "").removeprefix("github:"),
                coloured(_word(each["was"])),
                coloured(_word(each), " (approximate)" if each["is_approximate"] else ""),
                _difference(each),
            )
            for each in changes[-_TABLE_ROWS:]
        ]
        print_table(("Event", "Kind", "Sender", "Thread", "Was", "Would be", "Why"), rows)
        if len(changes) > _TABLE_ROWS:
            say(f"\nThese are the newest {_TABLE_ROWS}; --json lists all.")
        say()
        moves = Counter((_word(each["was"]), _word(each)) for each in changes)
        for (was, now), number in moves.most_common():
            say(f"{number:>7,}  {was} → {now}{', differently' if was == now else ''}")
        say()
    first, *notes = conclusions(result)
    say(first, "bold")
    for note in notes:
        say(note)


def conclusions(result: Backtest) -> Iterator[str]:
    unknown = sum(each["decision"] == "pending" for each in result.changes)
    certain = len(result.changes) - unknown
    unjudged = result.received - result.replayed - result.from_console
    among = f"among {counted(result.replayed, 'event')}"
    yield f"{counted(certain, 'decision')} would change, {among}." if certain else f"No decision changes, {among}."
    notes = {
        "Unknown, for want of a fact that the old policy never needed": unknown,
        "Unknown under both policies, for want of a fact": result.undecidable,
        "Decided alike, but live instead of observed": result.would_go_live,
        "Decided alike, but observed instead of live": result.would_be_observed,
        "Routed under an earlier policy, and compared with the one in force": result.under_earlier_policy,
        "Routed before situations were kept, so approximate": result.approximate,
        "Asked in the console, and not replayed": result.from_console,
        "Left out, as no rule has judged them (unused kinds, unreadable, unrouted)": unjudged,
    }
    yield from (f"{label}: {number:,}." for label, number in notes.items() if number)
    if result.changes:
        yield "Triage is not asked, and tickets are taken as they were: one that would not exist still gets follow-ups."


def _word(side: Report) -> str:
    if side["may_decide"] is False:
        return "refused"
    return "unknown" if side["decision"] == "pending" else str(side["decision"])


def _difference(change: Report) -> str:
    was, reason = change["was"], change["reason"]
    if likely := change["likely"]:
        return f"{reason}; going by {likely['going_by']}, {_word(likely)}"
    if change["may_decide"] is False:
        return f"{change['sender']} could not decide that gate"
    if was["may_decide"] is False and change["may_decide"]:
        return f"{change['sender']} could decide that gate"
    if change["missing_fact"] and change["decision"] != "pending":
        reason += f", unless the sender is {change['missing_fact']}, which was never looked up"
    if was["terms"] and change["terms"] and was["terms"] != change["terms"]:
        return f"{reason}: {describe_terms(change['terms'])} (was {describe_terms(was['terms'])})"
    if was["decision"] == change["decision"] and was["rule"] != change["rule"]:
        return f'{reason} (the rule was "{was["rule"]}")'
    return str(reason)

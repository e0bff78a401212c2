"""`signalbox why` on a terminal."""

from collections.abc import Sequence
from datetime import datetime

from rich.text import Text

from adapters.text import one_line
from signalbox.render.display import coloured, print_events, print_table, say
from tickets.reports.json_output import Report


def print_why(report: Report) -> None:
    if not report["events"]:
        _line(report["summary"], "bold")
    for position, event in enumerate(report["events"]):
        if position:
            say()
        if twin := next((each for each in report["events"][:position] if _is_same_story(each, event)), None):
            say(f"{event['id']} is the same message, delivered as {event['kind']}, and fared as {twin['id']} did.")
        else:
            _print_event(event, with_aftermath=report["followed"] is None)
    if report["followed"]:
        _print_aftermath(report["followed"])
    if report["others"]:
        say("\nRelated events", "bold")
        print_events(report["others"])
    if report["check"]:
        say("\nWhat to check", "bold")
        for line in report["check"]:
            _line(f"- {line}")


def _is_same_story(first: Report, second: Report) -> bool:
    """Slack delivers a mention twice, and one that no rule allows is dropped twice."""
    is_alike = all(first[name] == second[name] for name in ("thread", "sender", "text", "reason", "rules"))
    return is_alike and first["decision"] == "dropped" and {first["kind"], second["kind"]} == {"message", "app_mention"}


def _print_event(event: Report, *, with_aftermath: bool) -> None:
    _line(event["summary"], "bold")
    policy, terms = event["policy"], (event["ruling"] or {}).get("terms")
    facts = [
        ("Event", f"{event['kind']} from {event['sender'] or 'nobody'}, received {_when(event['received_at'])}"),
        ("Where", event["url"] or event["thread"]),
        ("Text", event["text"]),
        ("Policy", policy and policy["hash"] + ("" if policy["is_current"] else ", which has since been changed")),
        *(("At first", f"{each['decision']}: {each['reason']}") for each in event["earlier_rulings"]),
        ("Rule", event["rule"] and event["rule"] + (f", allowing {describe_terms(terms)}" if terms else "")),
        ("Looked up", ", ".join(f"{key} = {value or 'none'}" for key, value in event["facts"].items())),
    ]
    print_table((), [row for row in facts if row[1]])
    if event["rules"]:
        say("\nRules, in order", "bold")
        print_table((), [_trial(each) for each in event["rules"]])
    if event["triage"]:
        say("\nTriage", "bold")
        print_table((), [row for answer in event["triage"] for row in _triage(answer, event["id"])])
    if with_aftermath:
        _print_aftermath(event["followed"])
    for note in event["notes"]:
        say()
        _line(note, "yellow")


def describe_terms(terms: Report) -> str:
    gates = f"gates {', '.join(terms['gates'])}" if terms["gates"] else "no gates"
    parts = [f"scope {terms['scope']}" + (f" in {' or '.join(terms['repos'])}" if terms["repos"] else "")]
    parts += [gates] if terms["scope"] != "answer" else []
    parts += ["four eyes"] if terms["four_eyes"] else []
    return "; ".join([*parts, *(['as "anyone"'] if terms["as_anyone"] else [])])


def _trial(trial: Report) -> Sequence[object]:
    if trial["matched"]:
        return trial["rule"], Text("matched", "green"), f"{trial['why']}; its action is {trial['action']}"
    wants = "" if trial["wants"] is None else f" (the rule has: {', '.join(trial['wants']) or 'none'})"
    verdict = Text("nearest miss", "yellow") if trial["is_nearest"] else Text("no", "dim")
    return trial["rule"], verdict, f"{trial['why']}{wants}"


def _triage(answer: Report, event: str) -> list[tuple[str, str]]:
    about = "" if answer["about"] == event else f" for {answer['about']}, of the same burst"
    rows = [("handed back", answer["handed_back"]), (answer["action"] + about, answer["reason"] or "no reason given")]
    return [row for row in rows if row[1]]


def _print_aftermath(followed: Report) -> None:
    rows: list[Sequence[object]] = []
    if ticket := followed["ticket"]:
        detail = f" ({ticket['detail']})" if ticket["detail"] else ""
        rows.append((ticket["id"], coloured(ticket["state"]), ticket["title"] + detail))
    for gate in followed["gates"]:
        by = f", decided by {gate['decided_by']}" if gate["decided_by"] else ""
        rows.append((f"{gate['gate']} gate", coloured(gate["state"]), gate["digest"] + by))
    for write in followed["writes"]:
        what = write["error"] or write["text"] or write["ref"] or ""
        rows.append((write["kind"].replace("_", " "), coloured(write["state"]), one_line(what, 100)))
    if rows:
        say("\nWhat followed", "bold")
        print_table((), rows)
    if followed["has_more_writes"]:
        say(f"There is more in `signalbox audit {ticket['id']}`.")


def _line(text: str, style: str = "") -> None:
    """On one line, or somebody's text could pass for a section of the explanation."""
    say(one_line(text, 2000), style)


def _when(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M:%S")

"""`signalbox observe`: saved payloads against the rules, with nothing stored, looked up or sent."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from router.github import webhook as github_webhook
from router.github.events import read_delivery
from router.slack import webhook as slack_webhook
from router.slack.events import is_from_slack, read_payload
from rules.decisions import Decision, Situation, Verdict
from rules.events import Event
from rules.facts import FactNeeded, OwnLogin
from rules.policy import Policy
from rules.routing import all_trigger_keys, decide, trigger_keys
from rules.sources import GITHUB, SLACK
from rules.text.addressing import addressed
from signalbox.errors import Problem
from tickets.intake.events import Arrival
from tickets.models.tables import StoredEvent
from tickets.reports.json_output import Report, event_report

# A payload does not name its event. These keys tell apart the ones that rules can use, most specific first.
_TELLTALE_KEYS = (
    ({"comment", "issue"}, "issue_comment"),
    ({"comment", "pull_request"}, "pull_request_review_comment"),
    ({"review", "pull_request"}, "pull_request_review"),
    ({"thread", "pull_request"}, "pull_request_review_thread"),
    ({"pull_request"}, "pull_request"),
    ({"issue"}, "issues"),
)
# What stands where the JSON stops making sense, and how to mend it.
_ADVICE = {
    "```": "remove the ``` lines around it",
    r"//|/\*|#": "remove the comment",
    r",?\s*[}\]]": "remove the comma before the closing bracket",
    "['\u2018\u2019\u201c\u201d]": "use straight double quotes",
    r"\Z": "it is cut short; save it again",
}


def observe(paths: list[Path], event_name: str | None, policy: Policy) -> list[Report]:
    dry_run = _DryRun(policy)
    saved = (each for file in _files(paths) for each in _arrivals(file, event_name).items())
    return [_report(name, arrival, dry_run) for name, arrival in saved]


def _report(name: str, arrival: Arrival, dry_run: "_DryRun") -> Report:
    verdict = dry_run.judge(arrival.event, name) if arrival.event else Verdict(Decision.DROPPED, arrival.reason or "")
    unsaved = StoredEvent(
        source=arrival.source,
        kind=arrival.kind,
        sender=arrival.sender,
        thread=arrival.event.thread if arrival.event else None,
        rule=verdict.rule,
        reason=verdict.reason,
        decision=verdict.decision,
        observed=True,
        error=arrival.error,
    )
    return event_report(unsaved) | {"id": name}


class _DryRun:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._triggers: dict[str, str] = {}
        self._allowed: dict[str, Counter[str]] = defaultdict(Counter)

    def judge(self, event: Event, name: str) -> Verdict:
        facts = {OwnLogin(event.source).key: ""}
        if event.source == SLACK:
            event = addressed(event, facts, self._policy.name)
        keys, allowed = trigger_keys(event, self._policy.name), self._allowed[event.sender.identity]
        situation = Situation(facts=facts, first_seen_as=self._triggers.get(keys[0]), allowed_today=allowed)
        try:
            verdict = decide(event, self._policy, situation)
        except FactNeeded as need:
            return Verdict(Decision.PENDING, f"depends on {need.fact}, which only the daemon can look up")
        if verdict.decision not in (Decision.DROPPED, Decision.DUPLICATE):
            allowed[verdict.rule or ""] += 1
            for key in all_trigger_keys(event) if verdict.decision is Decision.OPENED else keys:
                self._triggers.setdefault(key, name)
        return verdict


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            # macOS leaves hidden "._name.json" companions beside files on foreign disks.
            found = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() == ".json" and file.is_file())
            if not found:
                raise Problem(f"{path} holds no .json file; name the payload files themselves")
            yield from found
        elif path.exists():
            yield path
        else:
            raise Problem(f"{path} does not exist; give a payload file, or a folder of them")


def _arrivals(file: Path, event_name: str | None) -> dict[str, Arrival]:
    try:
        payload = load_payload(file)
    except (OSError, ValueError) as error:
        return {str(file): Arrival(GITHUB, "", "unknown", b"", reason=f"not a payload: {error}", error=str(error))}
    if is_from_slack(payload):
        return {str(file): read_payload(payload)}
    # A Socket Mode envelope, or a recording of several deliveries.
    if held := {key: value for key, value in payload.items() if isinstance(value, dict) and is_from_slack(value)}:
        return {f"{file}#{key}": read_payload(value) for key, value in held.items()}
    return {str(file): _from_github(file, event_name, payload)}


def _from_github(file: Path, event_name: str | None, payload: dict[str, Any]) -> Arrival:
    match payload:
        case {"event": str(name), "request": {"payload": dict(inner)}}:  # as GitHub's deliveries API gives it
            return read_delivery(event_name or name, "", b"", inner)
    return read_delivery(event_name or _guess_name(payload) or file.resolve().parent.name, "", b"", payload)


def _guess_name(payload: dict[str, Any]) -> str | None:
    return next((name for keys, name in _TELLTALE_KEYS if keys <= payload.keys()), None)


def load_payload(file: Path) -> dict[str, Any]:
    """Raises OSError, or a ValueError that names the fix."""
    with file.open("rb") as stream:
        content = stream.read(github_webhook.MAX_BODY_BYTES + 1)
    if len(content) > github_webhook.MAX_BODY_BYTES:
        raise ValueError("it is larger than 25 MB")
    try:
        text = content.decode(json.detect_encoding(content)).rstrip()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; save it as UTF-8") from None
    if not text:
        raise ValueError("the file is empty")
    try:
        if re.match(r"(?:\w+=[^&]*&)*command=", text.lstrip()):
            return slack_webhook.parse_body(text.lstrip().encode())
        return github_webhook.parse_body(text.encode())
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON at line {error.lineno}, column {error.colno}; {_advice(error)}") from None


def _advice(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    if error.msg == "Extra data" and rest.startswith("{"):
        return "save each payload in a file of its own"
    return next((fix for start, fix in _ADVICE.items() if re.match(start, rest)), error.msg.lower())

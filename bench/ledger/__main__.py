"""Times the console's pages, `why` and a backtest on a ledger of 100,000 events and 10,000 tickets."""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import httpx
from sqlalchemy import select
from sqlalchemy.orm import Session

from bench.ledger import github, served, team, workload
from rules.decisions import Decision
from signalbox.config.model import load_config
from signalbox.storage.opening import open_ledger
from tickets.admin import tokens
from tickets.approval import gates
from tickets.intake import policies
from tickets.models.tables import StoredEvent, Ticket

PAGE_SECONDS = 0.2
BACKTEST_SECONDS = 30


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.ledger", description=__doc__)
    parser.add_argument("--tickets", type=int, default=10_000, help="each brings ten events")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="generate there, or use what is there")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="signalbox-bench-") as temporary, github.serving() as table:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        (folder / "signalbox.toml").write_text(team.CONFIG + table)
        (folder / "proposed.toml").write_text(team.PROPOSED)
        missed = list(_measure(folder, options.tickets, options.rounds))
    if missed:
        sys.exit(f"An aim is missed: {', '.join(missed)}")


def _measure(folder: Path, tickets: int, rounds: int) -> Iterator[str]:
    """Gives the name of each aim that is missed."""
    config = load_config(folder / "signalbox.toml")
    is_new = not config.ledger_file.exists()
    with open_ledger(config) as ledger:
        if is_new:
            workload.generate(ledger, config, tickets)
        ledger.commit(policies.adopt, config)  # the daemon of an earlier run had no model, and so only observed
        paths, link = ledger.query(_paths)
        people = {"operator": None, "person": "maintainer"}
        secrets = [ledger.commit(tokens.create, f"{name}-{time.time_ns()}", who) for name, who in people.items()]
    print(f"The ledger has {config.ledger_file.stat().st_size / 1e6:,.0f} MB.\n")

    yield from _time_backtests(folder)
    whole = median(served.run_command(folder, "why", link)[0] for _ in range(3))
    print(f"signalbox why, as a whole process with Python's start-up and imports: {whole:.2f} s\n")

    print(f"{f'Median (slowest) of {rounds}, in ms':<64}{'operator':>14}{'one person':>14}")
    with served.daemon(folder) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        for path in paths:
            times = [[_fetch(client, path, secret) for _ in range(rounds)] for secret in secrets]
            cells = (f"{median(each) * 1000:.0f} ({max(each) * 1000:.0f})" if all(each) else "-" for each in times)
            print(f"{path[:63]:<64}" + "".join(f"{cell:>14}" for cell in cells))
            # A reader who is refused, or sees nothing, is served quickly and proves nothing.
            is_served = all(times[0]) and (all(times[1]) or path == "/metrics")
            if not is_served or max(map(median, times)) > PAGE_SECONDS:
                yield path


def _time_backtests(folder: Path) -> Iterator[str]:
    for file, should_change in (("signalbox.toml", False), ("proposed.toml", True)):
        seconds, printed = served.run_command(folder, "backtest", file, "--json")
        changes = len(json.loads(printed))
        print(f"signalbox backtest {file}, as a whole process: {seconds:.1f} s, {changes:,} changes")
        if seconds > BACKTEST_SECONDS or bool(changes) != should_change:
            yield f"backtest {file}"


def _fetch(client: httpx.Client, path: str, secret: str) -> float:
    """0 if it is not there for this reader."""
    began = time.perf_counter()
    response = client.get(path, headers={"Authorization": f"Bearer {secret}"})
    if response.status_code in (403, 404):
        return 0
    response.raise_for_status()
    return time.perf_counter() - began


def _paths(db: Session) -> tuple[list[str], str]:
    def event(decision: Decision, audience: str) -> StoredEvent:
        found = select(StoredEvent).where(StoredEvent.decision == decision, StoredEvent.thread.startswith(audience))
        return db.scalars(found.order_by(StoredEvent.id).limit(1)).one()

    public = f"github:{team.PUBLIC_REPOS[0]}#"
    opened, dropped, in_slack = (
        event(Decision.OPENED, public),
        event(Decision.DROPPED, public),
        event(Decision.OPENED, "slack:"),
    )
    assert opened.content and opened.content.url and dropped.content
    _, channel, ts = (in_slack.thread or "").split(":")
    longest = db.scalars(select(Ticket).order_by(Ticket.id.desc()).limit(1)).one()
    tabs = ("", "/plan", "/change", "/commands", "/transcript", f"/requests/{gates.history(db, longest.id)[-1].digest}")
    asked = (
        opened.content.url,
        dropped.content.url,
        opened.content.url.partition("#")[0],
        f"https://acme.slack.com/archives/{channel}/p{ts.replace('.', '')}",
        f"{opened.content.url}99999999",  # never arrived
        longest.name,
        opened.delivery_id,
    )
    return [
        *("/", "/pulse", "/memory", "/ask", "/activity", "/activity?days=30"),
        *("/tickets", "/tickets?state=done&page=50", "/tickets?q=parser+timeout", f"/tickets/T-{opened.ticket_id}"),
        *(f"/tickets/{longest.name}{tab}" for tab in tabs),
        *("/events", f"/events?before={opened.id + 100}", "/events?decision=ignored", f"/events?q={team.OWN_LOGIN}"),
        f"/events/{opened.name}",
        *(f"/why?{urlencode({'q': each}, safe=':/')}" for each in asked),
        # A search that finds nothing cannot stop early.
        *(f"/{page}?q=nowhere" for page in ("tickets", "events", "memory")),
        *(f"/api/v1/{name}" for name in ("status", "needs", "tickets", "events", "funnel", "spend")),
        f"/api/v1/why?{urlencode({'about': opened.content.url}, safe=':/')}",
        "/metrics",
    ], opened.content.url


main()

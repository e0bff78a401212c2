"""Which host each waiting ticket should go to."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from tickets.queue.scheduler import Ready, Scheduler

# A host that leaves this many wake-ups for one ticket unanswered is passed over, until every other has too.
MAX_WAKEUPS = 2
# For the host that has its workspace: longer than a frozen turn can keep a slot.
_MAX_WAKEUPS_AT_HOME = 12
# After this many failed turns in a row, the fault may be the host's.
_FAILURES = 4


@dataclass(frozen=True)
class Placement:
    slots: Mapping[str, int]  # of each host that takes work
    repo_slots: int
    affinity_cutoff: datetime  # a ticket that was ready before this no longer waits for its own host
    trusts_heartbeats: bool  # false just after an outage, when a healthy host may not have reported yet
    tallies: Mapping[Ready, Counter[str]] = field(default_factory=dict)

    def plan(self, scheduler: Scheduler, woken: Mapping[Ready, str]) -> Iterator[tuple[Ready, str]]:
        woken = {ticket: host for ticket, host in woken.items() if host in self.slots}
        for ticket, host in woken.items():
            scheduler.start(ticket, host)
        for ticket in scheduler.in_order(self.repo_slots):
            free = {host: left for host, slots in self.slots.items() if (left := slots - scheduler.by_host[host]) > 0}
            if not free:
                return
            if ticket not in woken and (chosen := self._host_for(ticket, free)):
                scheduler.start(ticket, chosen)
                yield ticket, chosen

    def _host_for(self, ticket: Ready, free: Mapping[str, int]) -> str | None:
        eligible = self._eligible(ticket)
        if ticket.host in eligible:
            if ticket.host in free:
                return ticket.host
            # In mid-turn its workspace may hold what no snapshot does.
            if ticket.mid_turn or max(ticket.due_at, ticket.updated_at) > self.affinity_cutoff:
                return None
        elif ticket.host and not self.trusts_heartbeats:
            return None
        open_hosts = (host for host in free if host in eligible)
        return max(open_hosts, key=lambda host: free[host] / self.slots[host], default=None)

    def _eligible(self, ticket: Ready) -> set[str]:
        tally = self.tallies.get(ticket, Counter())
        strikes = {
            host: tally[host] // (_MAX_WAKEUPS_AT_HOME if host == ticket.host else MAX_WAKEUPS) for host in self.slots
        }
        if ticket.host in strikes and ticket.attempts and ticket.attempts % _FAILURES == 0:
            strikes[ticket.host] += 1
        fewest = min(strikes.values())
        return {host for host, count in strikes.items() if count == fewest}

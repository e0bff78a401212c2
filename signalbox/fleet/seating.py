"""Which host each waiting ticket should go to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from tickets.lineup import Lineup, Ready


@dataclass(frozen=True)
class Seating:
    slots: Mapping[str, int]  # of each host that takes work
    repo_slots: int
    patient_since: datetime  # a ticket that was ready before this no longer waits for its own host
    trusts_absence: bool  # false just after an outage, when a healthy host may not have reported yet

    def plan(self, lineup: Lineup, rung: Mapping[Ready, str]) -> Iterator[tuple[Ready, str]]:
        rung = {ticket: host for ticket, host in rung.items() if host in self.slots}
        for ticket, host in rung.items():
            lineup.start(ticket, host)
        for ticket in lineup.in_order(self.repo_slots):
            free = {host: left for host, slots in self.slots.items() if (left := slots - lineup.by_host[host]) > 0}
            if not free:
                return
            if ticket not in rung and (chosen := self._host_for(ticket, free)):
                lineup.start(ticket, chosen)
                yield ticket, chosen

    def _host_for(self, ticket: Ready, free: Mapping[str, int]) -> str | None:
        if ticket.host in free:
            return ticket.host
        if ticket.host in self.slots:
            # In mid-turn its workspace may hold what no snapshot does.
            if ticket.mid_turn or max(ticket.due_at, ticket.updated_at) > self.patient_since:
                return None
        elif ticket.host and not self.trusts_absence:
            return None
        return max(free, key=lambda host: free[host] / self.slots[host])

"""Applies `[retention]`. Old payloads and transcripts are removed a batch at a time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import structlog

from adapters import clock
from router.periodic import TaskResult
from tickets.admin import retention
from tickets.admin.retention import Retention
from tickets.db.ledger import Ledger

log = structlog.get_logger()

_EVERY_SECONDS = 3600
# Small, so that intake never waits long for the database's writer.
_PAYLOADS, _TRANSCRIPTS = 500, 100


@dataclass
class RetentionTask:
    ledger: Ledger
    settings: Retention
    root: str = "retention"

    async def run(self, state: dict[str, Any], floor: datetime) -> TaskResult:
        payloads, tickets = 0, []
        if days := self.settings.payload_days:
            payloads = await self.ledger.write(retention.remove_payloads, clock.after(-days * 86_400), _PAYLOADS)
        if days := self.settings.transcript_days:
            before = clock.after(-days * 86_400)
            tickets = await self.ledger.read(retention.with_old_transcripts, before, _TRANSCRIPTS)
            for ticket_id in tickets:
                await self.ledger.write(retention.remove_transcript, ticket_id, before)
        if payloads or tickets:
            log.info("retention.applied", payloads=payloads, transcripts=len(tickets))
        return TaskResult(1 if payloads == _PAYLOADS or len(tickets) == _TRANSCRIPTS else _EVERY_SECONDS)

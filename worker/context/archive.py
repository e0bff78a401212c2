"""Searching a run's own steps, word for word, however long ago they left the prompt."""

import asyncio

from sqlalchemy.orm import Session

from adapters import fulltext
from adapters.llm.messages import Message, Reply, ToolResult
from tickets.db.ledger import Ledger, Refusal
from tickets.runs import transcript
from tickets.runs.quoting import quoted
from worker.context.history import as_text

_MAX_HITS = 8


async def search(ledger: Ledger, run_id: int, query: str) -> list[str]:
    """Excerpts of the steps that have left the prompt, best first."""
    texts = ["" if _is_recall(each) else as_text(each) for each in await ledger.read(_summarised, run_id)]
    hits = await asyncio.to_thread(fulltext.rank, query, texts, _MAX_HITS)
    return [quoted("data", hit.excerpt, step=str(hit.position + 1)) for hit in hits]


async def step(ledger: Ledger, run_id: int, number: int) -> str:
    found = await ledger.read(transcript.messages, run_id, skip=number - 1, limit=1)
    if not found:
        raise Refusal(f"There is no step {number}.")
    return quoted("data", as_text(found[0]), step=str(number))


def _summarised(db: Session, run_id: int) -> list[Message]:
    summaries = transcript.summaries(db, run_id)
    return transcript.messages(db, run_id, limit=summaries[-1].last) if summaries else []


def _is_recall(message: Message) -> bool:
    """Earlier searches would match every later one, and crowd out what they found."""
    if isinstance(message, Reply):
        return bool(message.calls) and all(call.name == "recall" for call in message.calls)
    return isinstance(message, ToolResult) and message.name == "recall"

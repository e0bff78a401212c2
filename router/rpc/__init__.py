"""What workers ask the router within a step. Each kind of request has an answerer, listed in `handler.py`.

An answerer reads the outside with no transaction open. It raises a Refusal or a Failure, which the worker is told.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import IO, Any

from pydantic import BaseModel
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from tickets.models.tables import Ticket


@dataclass(frozen=True)
class RpcResult:
    answer: BaseModel
    # What reading the answer costs the ticket. It commits before the worker can see a word of it.
    mark: Callable[[Session, Ticket], None] | None = None
    file: IO[bytes] | None = None  # what is too large for one row. It is closed once it is stored


Answerer = Callable[[RouterDeps, Ticket, Any], Awaitable[RpcResult]]

"""`/api/v1`. Routes and field names are public: add, never rename."""

from fastapi import APIRouter, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from router.console.api import operating, reading, steering


class Problem(BaseModel):
    error: str


_REFUSALS = {
    401: "No valid token",
    403: "Not allowed for this person or token",
    404: "Missing, or hidden from this person",
    409: "The ticket's state does not allow it",
    413: "The body is too large",
    422: "The request is malformed, or an attached file is refused",
    503: "The database, or a look-up of rights, is unavailable",
}

routes = APIRouter(
    prefix="/api/v1",
    dependencies=[Security(HTTPBearer(auto_error=False))],  # for the description: the guard does the checking
    responses={status: {"model": Problem, "description": meaning} for status, meaning in _REFUSALS.items()},
)
for part in (reading, steering, operating):
    routes.include_router(part.routes)

"""The console's pages. They only read: their script acts through `/api/v1`."""

from fastapi import APIRouter

routes = APIRouter(include_in_schema=False)

"""The `[web]` table."""

from pydantic import BaseModel


class WebSettings(BaseModel, extra="forbid", frozen=True):
    pass

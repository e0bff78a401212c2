"""An `[mcp.NAME]` table."""

from pydantic import BaseModel


class McpServer(BaseModel, extra="forbid", frozen=True):
    pass

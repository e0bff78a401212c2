"""The `[workspaces]` table, which the router and the worker both read."""

from pydantic import BaseModel, Field, PositiveInt

MB = 1_000_000


class WorkspaceSettings(BaseModel, extra="forbid", frozen=True):
    repo_mb: PositiveInt = 2_000  # as GitHub reports it, history included
    # A change is one value in the ledger, and both databases refuse one of a gigabyte.
    change_mb: int = Field(20, ge=1, le=500)
    keep_days: float = Field(7, ge=0, le=3_650)  # after its ticket has ended
    cache_days: float = Field(30, ge=1, le=3_650)  # for a mirror or a set-up that nothing uses
    scratch_mb: int = Field(20, ge=0, le=500)  # of $SCRATCH, in a snapshot
    snapshot_seconds: float = Field(30, ge=0, allow_inf_nan=False)  # between two snapshots of one turn

    @property
    def scratch_bytes(self) -> int:
        return self.scratch_mb * MB

"""Alembic's entry point. The caller supplies the connection and owns the transaction."""

from alembic import context

import tickets.memory.tables
import tickets.pulls.reviews
import tickets.queue.hosts
import tickets.queue.rpc
import tickets.runs.mounts
import tickets.runs.snapshots  # noqa: F401 - these declare their tables
from tickets.models.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()

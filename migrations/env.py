"""Alembic's entry point. The caller supplies the connection and owns the transaction."""

from alembic import context

import tickets.attention_tables
import tickets.authority_tables
import tickets.file_tables
import tickets.hosts
import tickets.inquiries
import tickets.memory.tables
import tickets.other_repos
import tickets.reviews
import tickets.routing_tables
import tickets.snapshots
import tickets.tokens  # noqa: F401 - these declare their tables
from tickets.schema import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()

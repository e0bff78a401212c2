"""Remarks that approvers must see, people who asked for more work, and the ids of repositories."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_JSON = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.create_table(
        "remarks",
        sa.Column("id", _ROW_ID, nullable=False),
        sa.Column("ticket_id", _ROW_ID, nullable=False),
        sa.Column("gate_id", _ROW_ID, nullable=True),
        sa.Column("pull", sa.BigInteger(), nullable=True),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("author", _JSON, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("is_private", sa.Boolean(), nullable=False),
        sa.Column("approves_pull", sa.Boolean(), nullable=False),
        sa.Column("said_at", sa.DateTime(), nullable=False),
        sa.Column("told", _JSON, nullable=False),
        sa.Column("is_settled", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_remarks_ticket_id"),
        sa.ForeignKeyConstraint(["gate_id"], ["gates.id"], name="fk_remarks_gate_id"),
        sa.PrimaryKeyConstraint("id", name="pk_remarks"),
    )
    op.create_index("ix_remarks_ticket_id", "remarks", ["ticket_id"])
    op.create_index("ix_remarks_gate_id", "remarks", ["gate_id"])
    op.create_table(
        "askers",
        sa.Column("id", _ROW_ID, nullable=False),
        sa.Column("ticket_id", _ROW_ID, nullable=False),
        sa.Column("person", _JSON, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("led_to", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["ticket_id"], ["tickets.id"], name="fk_askers_ticket_id"),
        sa.PrimaryKeyConstraint("id", name="pk_askers"),
    )
    op.create_index("ix_askers_ticket_id", "askers", ["ticket_id"])
    names = op.create_table(
        "repository_names",
        sa.Column("github_id", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("github_id", "name", name="pk_repository_names"),
    )
    op.create_index("ix_repository_names_name", "repository_names", ["name"])
    op.bulk_insert(names, [{"github_id": number, "name": name, "is_current": True} for name, number in _ids().items()])


def _ids() -> dict[str, int]:
    """By name, from what polling last saw, and from tickets' own events, whose keys start with the id."""
    connection, found = op.get_bind(), {}
    feeds = sa.table("feeds", sa.column("root"), sa.column("cursor", sa.JSON))
    for cursor in connection.scalars(sa.select(feeds.c.cursor).where(feeds.c.root == "github")):
        if repository := (cursor or {}).get("repository"):
            found[repository["full_name"].lower()] = repository["id"]
    events = "SELECT key, thread FROM events WHERE ticket_id IS NOT NULL AND key LIKE 'github%' ORDER BY id"
    for key, thread in connection.execute(sa.text(events)):
        if thread.startswith("github:") and (number := key.split(":")[1]).isdigit():
            found[thread.removeprefix("github:").partition("#")[0].partition("@")[0]] = int(number)
    return found

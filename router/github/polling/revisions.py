"""Who edited a text, and when. The REST API says neither: its `updated_at` also moves for a label or a reply."""

from collections.abc import Sequence
from typing import Any

import structlog
from pydantic import AwareDatetime, BaseModel, Field

from router.failures import Refused
from router.github.api.client import GitHub
from rules.events import Actor
from rules.sources import GITHUB

log = structlog.get_logger()

MAX_REVISIONS = 20
"""Polling: the revisions of one text that are read. The GraphQL query has the same number."""
_IDS_PER_QUERY = 50
_QUERY = """query($ids: [ID!]!) { nodes(ids: $ids) { id
  ... on Minimizable { isMinimized } ... on Comment { lastEditedAt
  userContentEdits(first: 20) { nodes { editedAt diff
    editor { __typename login ... on User { databaseId } ... on Bot { databaseId } } } } } } }"""


class _Editor(BaseModel):
    kind: str = Field(alias="__typename")
    login: str
    id: int | None = Field(None, alias="databaseId")


class Revision(BaseModel):
    at: AwareDatetime = Field(alias="editedAt")
    text: str | None = Field(None, alias="diff")  # the whole text, whatever its name; none if it was deleted
    editor: _Editor | None = None

    @property
    def author(self) -> Actor | None:
        if self.editor is None or self.editor.id is None:
            return None
        is_bot = self.editor.kind == "Bot"
        login = f"{self.editor.login.removesuffix('[bot]')}[bot]" if is_bot else self.editor.login
        return Actor(source=GITHUB, id=str(self.editor.id), login=login, is_bot=is_bot)


class History(BaseModel):
    edited_at: AwareDatetime | None
    revisions: list[Revision]  # newest first
    is_hidden: bool = False  # as spam, off-topic, outdated or the like


async def histories(github: GitHub, repo: str, node_ids: Sequence[str]) -> dict[str, History]:
    """Leaves out those that GitHub will not tell about."""
    found: dict[str, History] = {}
    for first in range(0, len(node_ids), _IDS_PER_QUERY):
        try:
            answer = await github.query(repo, _QUERY, ids=node_ids[first : first + _IDS_PER_QUERY])
        except Refused as error:
            log.warning("feed.edits_unknown", repo=repo, error=error)
            break
        found |= {node["id"]: _history(node) for node in answer.get("nodes") or () if node and "lastEditedAt" in node}
    return found


def _history(node: dict[str, Any]) -> History:
    edits = (node.get("userContentEdits") or {}).get("nodes") or ()
    revisions = sorted(
        (Revision.model_validate(each) for each in edits if each), key=lambda each: each.at, reverse=True
    )
    return History(edited_at=node["lastEditedAt"], revisions=revisions, is_hidden=bool(node.get("isMinimized")))

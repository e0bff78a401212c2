"""A fact about the sandbox holds only in the environment that it was learned in. Other facts hold in any."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tickets.memory import namespaces
from tickets.memory.tables import Extraction, Fact
from tickets.models.tables import Ticket

_NOT = r"(?:\bnot|n't|\bcannot|\bnever|\bunable to|\bimpossible to)"
_ACT = r"(?:run|install|build|built|compile|start|execute|download|fetch|reach|work|available)\w*"
_HERE = r"(?:here|locally|in (?:this|the agent's|the worker's) \w+)"
# For facts that no model has labelled. "Tests cannot run in parallel" and "Stripe's sandbox" are about the code.
_OF_ENVIRONMENT = re.compile(
    rf"""
      \b(?:the|this|our|agent's|worker's)\ sandbox\b(?!\ (?:account|api|key|mode|module|package|class|tenant))
    | \b(?:this|the\ agent's|the\ worker's)\ (?:environment|machine|container|image)\b
    | \b(?:is|has|have|with)\ no\ (?:\w+\ )?(?:network|internet)\b | ^no\ (?:\w+\ )?(?:network|internet)\b
    | \b(?:network|internet|egress)(?:\ access)?\ is(?:n't|\ (?:not|un\w+|blocked|disabled|off|restricted|limited))\b
    | {_NOT}\ (?:pre-?)?installed\b | {_NOT}\ on\ (?:the\ )?\$?PATH\b | \bcommand\ not\ found\b
    | \bset-?up\ (?:fails|failed|is\ broken|does\ not\ work)\b
    | (?:{_NOT}\ (?:be\ )?{_ACT}|\b(?:fails?|times?\ out|missing|unavailable|unreachable|installed|no))\b
      [^.;]{{0,60}}\b{_HERE}\b
    | {_NOT}\ (?:be\ )?(?:run|installed|built|reached)(?:\ the\ test\w*(?:\ suite)?)?(?:[.:;,]|$|\ because|\ since)
    """,
    re.IGNORECASE | re.VERBOSE,
)


@lru_cache(maxsize=8_192)
def reads_as_environment(text: str) -> bool:
    return bool(_OF_ENVIRONMENT.search(text.replace("\u2019", "'")))


def holds(fact: Fact, environment: str | None) -> bool:
    """One that was stored with no environment cannot be shown to hold in any. The operator's always do."""
    if fact.is_operators:
        return True
    return fact.environment == environment if fact.environment else not reads_as_environment(fact.text)


def lapsed(db: Session, facts: Iterable[Fact]) -> Collection[str]:
    """The names of those that do not hold in the environment of their repository's newest ticket."""
    newest = select(func.max(Ticket.id)).join(Extraction).where(Extraction.environment.is_not(None))
    rows = select(Ticket.repo, Extraction.environment).join(Extraction)
    found = db.execute(rows.where(Ticket.id.in_(newest.group_by(Ticket.repo))).order_by(Ticket.id))
    current = {namespaces.repo_key(repo): environment for repo, environment in found}
    return {fact.name for fact in facts if not holds(fact, current.get(fact.repo))}

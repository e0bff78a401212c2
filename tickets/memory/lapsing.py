"""A fact about the sandbox holds only in the environment that it was learned in. Other facts hold in any."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tickets.memory import namespaces
from tickets.memory.tables import Extraction, Fact
from tickets.models.tables import Ticket

# The environment of a fact that a model has said is not about the sandbox. An export carries it like any digest.
ANY = "0" * 12

# To lose a rule is worse than to keep a stale fact, so one word of an order, a wish or a danger is enough.
_RULE = re.compile(
    r"""
      \b(?:never|always|must|should|shall|ought)(?:n't)?\b | \b(?:do\ not|don't)\b(?!\ (?:work|pass|compile)\b)
    | \b(?:may|is\ to|are\ to)\ not\b | \bnot\ to\b | \bno(?:body|\ one)\b | ^(?:if|when|only)\b
    | \b(?:avoid|forbid|prohibit|(?:dis)?allow|permitted|banned|polic[yi]|rule|want|prefer|deliberate|intentional)
    | \b(?:on\ purpose|by\ design|prod|production|staging|shared|live)\b
    | \b(?:danger|(?:un)?safe|risk|destr[ou]|delet|wipe|overwrit|corrupt)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNABLE = r"(?:\bcan(?:not|\ not|'t)|\bcould(?:\ not|n't)|\b(?:unable|impossible)\ to)"
_ACT = r"(?:run|install|build|built|compile|start|execute|download|fetch|reach|work)\w*"
_ABSENT = r"(?:(?:\bnot|n't)\ (?:available|reachable)|\b(?:missing|unavailable|unreachable))"
_SANDBOX = r"(?:(?:the|this|our)\ sandbox|(?:this|the\ (?:agent|worker)'s)\ (?:sandbox|environment|machine|container))"
_HERE = rf"(?:here|locally|(?:in|on|from)\ {_SANDBOX})"
_CLAUSE_ENDS = r"(?=[.:;,]|$|\ (?:because|since|so|and)\b)"
# For facts that no model has labelled. "Tests cannot run in parallel" and "Stripe's sandbox" are about the code.
_INABILITY = re.compile(
    rf"""
      \b{_SANDBOX}\ (?:lacks|blocks|is\ missing|(?:does\ not|doesn't)\ have|{_UNABLE}|only\ has
                      |has\ (?:no|[^;]{{0,40}}\bonly|only))\b
    | (?:^|\bthere(?:\ is|'s)\ )no\ (?:\w+\ )?(?:network|internet)(?:\ access)?(?:{_CLAUSE_ENDS}|\ {_HERE}\b)
    | \b(?:network|internet|egress)(?:\ access)?\ (?:is|are)(?:\ (?:blocked|disabled|off)|\ ?{_ABSENT}){_CLAUSE_ENDS}
    | (?:\bnot|n't)\ (?:(?:pre-?)?installed|on\ (?:the\ )?\$?PATH)(?:{_CLAUSE_ENDS}|\ {_HERE}\b)
    | :\ command\ not\ found\b | \bset-?up\ (?:fails|failed|is\ broken|does\ not\ work)\b
    | (?:{_UNABLE}\ (?:be\ )?{_ACT} | (?:\bnot|n't)\ (?:work|pass|compile) | {_ABSENT}
        | \b(?:fails?|times?\ out|is\ blocked))\b[^.;]{{0,60}}\b{_HERE}\b
    | {_UNABLE}\ (?:be\ )?(?:run|installed|built|reached)(?:\ the\ test\w*(?:\ suite)?)?{_CLAUSE_ENDS}
    | {_ABSENT},?\ so\b[^.;]{{0,40}}\b(?:tests?|suite|build|checks?)\b[^.;]{{0,30}}(?:skipped|fail|{_UNABLE})
    """,
    re.IGNORECASE | re.VERBOSE,
)


@lru_cache(maxsize=8_192)
def reads_as_environment(text: str) -> bool:
    """Whether it says what the sandbox cannot do, and nothing about what may be done."""
    text = text.replace("\u2019", "'")
    return bool(_INABILITY.search(text)) and not _RULE.search(text)


def holds(fact: Fact, environment: str | None) -> bool:
    """One that was stored with no environment cannot be shown to hold in any. The operator's always do."""
    if fact.is_operators or fact.environment == ANY:
        return True
    return fact.environment == environment if fact.environment else not reads_as_environment(fact.text)


def lapsed(db: Session, facts: Iterable[Fact]) -> Collection[str]:
    """The names of those that do not hold in the environment of their repository's newest ticket."""
    newest = select(func.max(Ticket.id)).join(Extraction).where(Extraction.environment.is_not(None))
    rows = select(Ticket.repo, Extraction.environment).join(Extraction)
    found = db.execute(rows.where(Ticket.id.in_(newest.group_by(Ticket.repo))).order_by(Ticket.id))
    current = {namespaces.repo_key(repo): environment for repo, environment in found}
    return {fact.name for fact in facts if not holds(fact, current.get(fact.repo))}

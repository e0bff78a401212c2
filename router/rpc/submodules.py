"""Which submodules a ticket gets: public ones, and the private ones that `mount_repo` would give it."""

from functools import partial

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.github.submodules import Submodules
from router.rpc import RpcResult
from router.rpc.mounts import require_entitled, require_private_place
from rules.repositories import may_read
from tickets.db.ledger import Refusal
from tickets.models.records import Checkout, Submodule
from tickets.models.tables import Ticket
from tickets.runs import mounts
from tickets.runs.mounts import LostSubmodules, RecheckSubmodules


async def with_submodules(router: RouterDeps, ticket: Ticket, checkout: Checkout) -> Checkout:
    """Save the result with `mounts.note_submodules`."""
    assert ticket.repo
    checked_for = []

    async def permit(repo: str, is_private: bool) -> None:
        participants_key = await _require_allowed(router, ticket, repo, is_private=is_private)
        if is_private:
            checked_for.append(participants_key)

    found = await Submodules(ticket.repo, router.mirrors, router.connection, router.workspaces, permit).add_to(checkout)
    return found.model_copy(update={"checked_for": checked_for[0] if checked_for else ""})


async def recheck_submodules(router: RouterDeps, ticket: Ticket, asked: RecheckSubmodules) -> RpcResult:
    assert ticket.checkout
    participants_key = mounts.participants_key(await router.ledger.read(mounts.participants, ticket.id))
    kept: list[Submodule] = []
    lost: list[str] = []
    for each in ticket.checkout.submodules:
        if any(each.path.startswith(f"{path}/") for path in lost):
            continue
        try:
            if each.is_private:
                await _require_allowed(router, ticket, each.repo, is_private=True)
            kept.append(each)
        except Refusal as refusal:
            kept.append(Submodule(path=each.path, why_empty=str(refusal)))
            lost.append(each.path)
    checked = ticket.checkout.model_copy(update={"submodules": tuple(kept), "checked_for": participants_key})
    return RpcResult(LostSubmodules(paths=tuple(lost)), partial(_replace, before=ticket.checkout, checkout=checked))


def _replace(db: Session, ticket: Ticket, *, before: Checkout, checkout: Checkout) -> None:
    if ticket.checkout == before:
        ticket.checkout = checkout


async def _require_allowed(router: RouterDeps, ticket: Ticket, repo: str, *, is_private: bool) -> str:
    """Returns for whom it holds."""
    rule = await router.rule_of(ticket)
    if is_private:
        if rule is None or not may_read(rule, repo):
            raise Refusal(f"{repo} is not a public repository, and is not among the read_repos of this ticket's rule.")
        await require_private_place(router, ticket)
    return await require_entitled(router, ticket, rule, repo, is_private=is_private) if rule else ""

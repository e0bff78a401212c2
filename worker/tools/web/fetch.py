"""Offered when `egress` lists a host, or when the rule has `fetch = "public"`."""

import asyncio
import hashlib
import re
from dataclasses import replace
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Literal

from sqlalchemy.orm import Session

from adapters.images import prepare_all
from adapters.llm.messages import Image
from adapters.redaction import redact_known
from rules.sources import TERMINAL
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import Ticket
from tickets.runs.quoting import quoted
from worker import files
from worker.network import privacy
from worker.network.allowlist import Denied, Unreachable
from worker.tools.base import UNLISTED, Tool, ToolContext
from worker.tools.commands import base
from worker.tools.outcome import Outcome

if TYPE_CHECKING:
    from worker.network.http import Answer, Link

_MAX_URL_CHARS = 4_000
_NO_TEXT = "[It has no text. It may need JavaScript, which is not run.]"


class Fetch(Tool):
    """Read a web page as text. Other files are saved in $SCRATCH."""

    name = "fetch"
    aliases = "web_fetch fetch_url"
    url: str
    prompt: Annotated[str, UNLISTED] = ""  # other agents have a second model answer it; here the page itself does
    format: Annotated[Literal["text", "markdown"], UNLISTED] = "text"

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return bool(context.environment.egress.allowlist.entries) or _asks_for_public(context)

    async def run(self, context: ToolContext) -> Outcome:
        if len(self.url) > _MAX_URL_CHARS or redact_known(self.url) != self.url:
            raise Refusal(f"A URL holds at most {_MAX_URL_CHARS:,} characters, and no credential.")
        await asyncio.to_thread(import_module, "worker.network.fetch")
        from worker.network import fetch, http

        try:
            trail = [http.Link.parse(self.url.strip())]
        except ValueError as error:
            raise Refusal(f"That {error}.") from None
        deps, egress = context.deps, context.environment.egress
        private = await deps.ledger.read(privacy.why_private, context.ticket.id, egress.settings)
        is_asked, answer = _asks_for_public(context), None
        try:
            answer = await fetch.download(trail, egress, any_public=is_asked and not private)
            outcome = await _shown(trail[-1], answer, await fetch.text_of(trail[-1], answer), context)
        except Unreachable as failure:
            outcome = Outcome(f"Not fetched: {failure}.", failed=True)
        except Denied as denial:
            how = "it redirects, and " if trail[1:] else ""
            why = f"; other hosts are closed, because this ticket {private}" if is_asked and private else ""
            egress.refuse(f"{how}{denial}{why}")
            outcome = base.report("", "not fetched", egress, failed=True)

        def record(db: Session, ticket: Ticket) -> None:
            if outcome.effect:
                outcome.effect(db, ticket)
            if answer or trail[1:]:  # even the name of a redirect's host is a stranger's text
                privacy.mark_outsider(db, ticket)
                audit.record(db, ticket, audit.WORKER, "web.fetched", url=trail[0], status=answer and answer.status)

        return replace(outcome, effect=record)


async def _shown(link: "Link", answer: "Answer", text: str | None, context: ToolContext) -> Outcome:
    images: tuple[Image, ...] = ()
    too_large = f"It is larger than {files.MAX_FILE_BYTES:,} bytes"
    if text is not None:
        remark = f"[{too_large}, and this is only its start.]" if answer.is_cut else "" if text.strip() else _NO_TEXT
    elif answer.is_cut:
        return Outcome(f"{too_large} and is not text, so it was not kept.", failed=True)
    else:
        path = _file_name(link.url.path, answer.body)
        await context.mark(privacy.mark_outsider)
        await asyncio.to_thread(files.write, context.environment.workspace.scratch, path, answer.body)
        images, refusals = await asyncio.to_thread(prepare_all, {f"$SCRATCH/{path}": answer.body})
        saved = f"[It is not text. Its {len(answer.body):,} bytes are in $SCRATCH/{path}]"
        remark = "\n".join([saved, *(f"[Not shown: {why}.]" for why in refusals)])
    page = quoted("data", text or "", source=str(link), status=None if answer.status == 200 else str(answer.status))
    return Outcome(f"{page}\n{remark}".strip(), failed=answer.status >= 400, images=images)


def _asks_for_public(context: ToolContext) -> bool:
    if context.ticket.source == TERMINAL:
        return context.deps.config.web.ask == "public"
    return context.rule is not None and context.rule.fetch == "public"


def _file_name(url_path: str, content: bytes) -> str:
    suffix = PurePosixPath(url_path).suffix
    kept = suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,8}", suffix) else ""
    return f"fetched/{hashlib.sha256(content).hexdigest()[:10]}{kept}"

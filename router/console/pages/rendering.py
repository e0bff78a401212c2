"""Filling in templates."""

from datetime import datetime
from functools import cache, partial
from pathlib import Path
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from adapters import images
from adapters.text import counted, head_and_tail, one_line, printable
from router.console.pages import figures, prose
from router.messages.evidence import Code
from tickets.admin import attachments

_CONSOLE = Path(__file__).parents[1]
_CLIPPED_CHARS = 6_000
_FILE_LIMITS = {
    "count": attachments.MAX_FILES,
    "image": images.MAX_IMAGE_BYTES,
    "other": attachments.MAX_FILE_BYTES,
    "total": attachments.MAX_TOTAL_BYTES,
}


def render(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    html = _templates().get_template(template).render(request=request, status=status, **values)
    return HTMLResponse(html, status)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_CONSOLE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(changed=_changed, file_limits=_FILE_LIMITS)
    templates.tests.update(safe_link=prose.is_safe_link, code=lambda part: isinstance(part, Code))
    templates.filters.update(
        markdown=prose.markdown,
        exact=prose.exact,
        clipped=partial(head_and_tail, limit=_CLIPPED_CHARS),
        one_line=one_line,
        moment=datetime.fromisoformat,
        counted=counted,
        ago=figures.ago,
        compact=figures.compact,
        money=figures.money,
    )
    return templates


def _shown(value: object) -> object:
    """Every value passes through here, so no template can forget that control characters are to be seen."""
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _changed(request: Request, **parameters: object) -> str:
    """This page's address with other parameters, on its first page unless one is given. None removes one."""
    merged = {**request.query_params, "page": None, **parameters}
    query = urlencode({name: value for name, value in merged.items() if value not in (None, "")})
    return f"{request.url.path}?{query}".removesuffix("?")

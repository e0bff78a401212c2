"""Making Markdown fit for Slack: nobody is notified by it, and issue numbers lead somewhere."""

import re

from router.messages.markdown import BREAK, is_loopback, outside_code, plain

# In code too, because Slack does not promise to leave code alone. Entities and backslashes may be decoded first.
_NOTIFYING = re.compile(
    r"(<|&lt;|&#0*60;|&#x0*3c;)"
    r"(?=\\?(?:@\w|#[CDG][A-Z0-9]{6}|!(?:channel|here|everyone|group|subteam)|&(?:#|commat|excl))|\\?![a-z]*[&\\])",
    re.IGNORECASE,
)
_BARE_PING = re.compile(r"(?<![A-Za-z0-9])@(?=(?:[UWS][A-Z0-9]{8,}|(?i:channel|here|everyone|group))\b)")
_LINK_OR_REFERENCE = re.compile(
    r"\[[^\[\]\n]*+\](?:\([^()\n]*+\))?|https?://\S+"
    r"|(?<![\w&/#\\.-])(?P<repo>[A-Za-z0-9][\w-]*/[\w.-]+)?#(?P<number>[1-9][0-9]{0,8})(?![\w-])"
)
# chat.update refuses a `text` of over 4,000.
_MAX_FALLBACK_BYTES = 3_000


def for_slack(text: str, site: str, repo: str | None) -> str:
    """Takes text that is already defused."""
    has_pages = site.startswith(("https://", "http://")) and not is_loopback(site)

    def linked(match: re.Match[str]) -> str:
        where = match["repo"] or repo
        if not (has_pages and match["number"] and where) or where.startswith("/"):
            return match[0]
        return f"[{match[0]}]({site}/{where}/issues/{match['number']})"  # GitHub leads on to a pull request

    def prose(words: str) -> str:
        return _LINK_OR_REFERENCE.sub(linked, _BARE_PING.sub(f"@{BREAK}", words))

    return _NOTIFYING.sub(rf"\1{BREAK}", outside_code(text, prose))


def escaped(text: str) -> str:
    return _BARE_PING.sub(f"@{BREAK}", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def fallback(markdown: str) -> str:
    """What notifications and screen readers get."""
    whole = escaped(plain(markdown)).encode()
    if len(whole) <= _MAX_FALLBACK_BYTES:
        return whole.decode() or "…"
    return re.sub(r"&\w*$", "", whole[:_MAX_FALLBACK_BYTES].decode(errors="ignore")) + "…"

"""Turning what a person wrote in Slack into Markdown that means the same.

Above all, what Slack shows as code or as a quote must be that in Markdown, and nothing else may become so:
a mention or a command counts only outside them.
"""

import re
from functools import cache

from router.messages.markdown import fenced

_FENCED = re.compile(r"```(.+?)```(?!`)", re.DOTALL)
_CODE_SPAN = re.compile(r"(`[^`\n]+`)")
_SPECIAL = re.compile(r"<([^<>|\n]+)(?:\|([^<>\n]*))?>")
_QUOTE = re.compile(r" *(?:&gt;|>) ?")
_QUOTE_THE_REST = re.compile(r"^(?:&gt;|>){3} ?", re.MULTILINE)
_EMPHASIS = re.compile(r"(?<![\w*~/\\])([*~])(?![\s*~])([^*~\n]+?)(?<!\s)\1(?![\w*~])")
# Slack shows these as typed. Markdown would read them as HTML, which hides text, or as the start of a fence.
_TAKEN_FOR_MARKUP = re.compile(
    r"<(?=[!?]|(?:blockquote|code|pre|del|s|strike|script|style|textarea)\b)|`|(?<=~~)~|~(?=~~)|(?<=~)~(?=~)",
    re.IGNORECASE,
)
# They would cancel the escape that follows them, or the start of a code span.
_BACKSLASHES = re.compile(r"(?<!\\)\\++(?=[`<~]|$)")
_TAKEN_FOR_A_BLOCK = re.compile(r"^(\s*(?:[-+*]\s+|\d+[.)]\s+)*)(<(?=[A-Za-z/])|>)")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}


def to_markdown(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    blocks: list[str] = []
    in_quote = quotes_rest = False
    converted = cache(_line)  # a text can have tens of thousands of lines only if most are alike
    for number, piece in enumerate(_FENCED.split(text)):
        if number % 2:
            code = fenced(_literal(piece).strip("\n"))
            blocks.append(_quoted(code) if in_quote or quotes_rest else code)
            continue
        lines: list[str] = []
        for position, line in enumerate(piece.split("\n")):
            follows_fence = number > 0 and position == 0
            was_in_quote, mark = in_quote, None
            if not follows_fence:
                mark = _QUOTE_THE_REST.match(line) or _QUOTE.match(line)
                quotes_rest = quotes_rest or bool(_QUOTE_THE_REST.match(line))
                in_quote = quotes_rest or mark is not None
            if was_in_quote and not in_quote and line:
                lines.append("")  # or Markdown would carry the quote on
            words = converted(line[mark.end() :] if mark else line.lstrip() if follows_fence else line)
            lines.append(_quoted(words) if in_quote else words)
        blocks.append("\n".join(lines).strip("\n").rstrip())
    return "\n\n".join(block for block in blocks if block.strip("> "))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def _line(line: str) -> str:
    if "<@" in line:
        line = line.lstrip()  # Markdown takes an indented line for code
    pieces = _CODE_SPAN.split(line)
    written = ""
    for number, piece in enumerate(pieces):
        if number % 2:
            written += (" " if written.endswith("`") else "") + _literal(piece)
        else:
            written += _prose(piece)
    return _TAKEN_FOR_A_BLOCK.sub(r"\1\\\2", written)


def _prose(text: str) -> str:
    text = _EMPHASIS.sub(r"\1\1\2\1\1", text)
    text = _BACKSLASHES.sub(r"\g<0>\g<0>", unescaped(_SPECIAL.sub(_in_prose, text)))
    return _TAKEN_FOR_MARKUP.sub(r"\\\g<0>", text)


def _literal(text: str) -> str:
    return unescaped(_SPECIAL.sub(_as_typed, text))


def unescaped(text: str) -> str:
    return re.sub("|".join(_ENTITIES), lambda match: _ENTITIES[match[0]], text)


def _as_typed(match: re.Match[str]) -> str:
    target, label = match[1], match[2]
    if target.startswith("@"):
        return target
    if target.startswith("#"):
        return f"#{label}" if label else target
    if target.startswith("!"):
        return label if label and "^" in target else f"@{target[1:].rpartition('^')[2]}"
    return label or target


def _in_prose(match: re.Match[str]) -> str:
    target, label, text = match[1], match[2], match.string
    if target.startswith("@"):
        # In Slack it is a mention whatever touches it.
        before = " " if re.search(r"[\w@/.+>-]", text[max(match.start() - 1, 0) : match.start()]) else ""
        after = " " if re.match(r"[\w/@-]|\.\w", text[match.end() : match.end() + 2]) else ""
        return f"{before}{target}{after}"
    # Slack links whatever looks like a host, `billing.py` too.
    if target[0] in "#!" or not label or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
        return _as_typed(match)
    return f"[{label}]({target})"

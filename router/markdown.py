"""Making Markdown safe to post, and cutting it to a service's length limit."""

import re
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
BREAK = "\u200b"  # has no width, and ends whatever syntax it interrupts

_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`)[^\n]*?(?<!`)\1(?!`)")
_PING = re.compile(r"(?<![A-Za-z0-9])@(?=[\w-]+/[\w-]|(?:channel|here|everyone)\b)")
_LOOPBACK = re.compile(
    r"https?://(?:[^\s/@]*@)?(?:[\w.-]*localhost\.?|127(?:\.\d+){1,3}|0\.0\.0\.0|\[::1?\])(?![\w.-]*\w)[^\s)>\]`]*",
    re.IGNORECASE,
)
_HTML = re.compile(r"<(?!https?://)(?=[A-Za-z/!?])")
_ALERT = re.compile(r"\[(?=!\w+\])")  # GitHub draws a coloured box for it, which is the form of our evidence
_LEADING_ALERT = re.compile(r"(?:### .*\n\n)?> \[![A-Z]+\]\n(?:>.*\n)+\n")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})(.*)")


def defuse(text: str) -> str:
    """No team ping, raw HTML (so no marker and nothing hidden), image, alert or loopback link survives.

    Code is kept.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("<!-- signalbox", f"<{BREAK}!-- signalbox")
    gentle = outside_code(text, _defuse_prose)
    # Markdown has too many corners for the pass above to be sure, so the parser has the last word.
    safe = gentle if _is_harmless(gentle) else _defuse_bluntly(text)
    fence = None
    for line in safe.split("\n"):
        fence = _fence_after(line, fence)
    return f"{safe}\n{fence[0]}" if fence and _ends_in_fence(safe) else safe


def outside_code(text: str, change: Callable[[str], str]) -> str:
    """Applies `change` to each stretch of a line that is not code."""
    blocks = (token.map for token in _PARSER.parse(text) if token.type in ("fence", "code_block") and token.map)
    in_code = {number for start, end in blocks for number in range(start, end)}
    lines = enumerate(text.split("\n"))
    return "\n".join(line if number in in_code else _outside_spans(line, change) for number, line in lines)


def plain(text: str) -> str:
    """The words without their markup."""
    blocks = (
        "".join("\n" if child.type.endswith("break") else child.content for child in token.children)
        if token.children
        else token.content.rstrip("\n")
        for token in _PARSER.parse(text)
    )
    return "\n".join(filter(None, blocks))


def is_loopback(url: str) -> bool:
    return _LOOPBACK.match(url) is not None


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max((len(run) for run in re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def code_span(line: str) -> str:
    marks = "`" * (1 + max((len(run) for run in re.findall("`+", line)), default=0))
    # The spaces keep a backtick or a backslash at either end away from the marks.
    return f"{marks} {line} {marks}" if re.search(r"[`\\]", line) else f"`{line}`"


def split(text: str, limit: int) -> list[str]:
    """Parts of at most `limit` characters, cut between paragraphs where possible, each with its fences closed."""
    if len(text) <= limit:
        return [text]
    room = limit * 3 // 4
    parts: list[str] = []
    current: list[str] = []
    size = 0
    fence: tuple[str, str] | None = None
    for line in _short_lines(text, limit // 10):
        at_paragraph = not line.strip() and fence is None and size > room * 3 // 4
        if current and (at_paragraph or size + len(line) > room):
            parts.append("\n".join([*current, *([fence[0]] if fence else [])]))
            current = ["".join(fence)] if fence else []
            size = sum(map(len, current))
        current.append(line)
        size += len(line) + 1
        fence = _fence_after(line, fence)
    return [part.strip("\n") for part in (*parts, "\n".join(current)) if part.strip()]


def _short_lines(text: str, width: int) -> Iterator[str]:
    for line in text.split("\n"):
        while len(line) > width:
            cut = line.rfind(" ", width // 2, width) + 1 or width
            yield line[:cut]
            line = line[cut:]
        yield line


def _fence_after(line: str, fence: tuple[str, str] | None) -> tuple[str, str] | None:
    """The marks and language of the code fence that is open after `line`."""
    match = _FENCE.fullmatch(line)
    if match is None:
        return fence
    if fence is None:
        return match[1], match[2]
    return None if match[1].startswith(fence[0]) and not match[2].strip() else fence


def _ends_in_fence(text: str) -> bool:
    return _PARSER.parse(f"{text}\n\nend")[-1].type == "fence"


def _outside_spans(line: str, change: Callable[[str], str]) -> str:
    pieces, position = [], 0
    for span in _CODE_SPAN.finditer(line):
        pieces += [change(line[position : span.start()]), span[0]]
        position = span.end()
    return "".join([*pieces, change(line[position:])])


def _defuse_prose(prose: str) -> str:
    prose = _HTML.sub("&lt;", re.sub(r"!+\[", "[", prose))
    prose = _ALERT.sub(f"[{BREAK}", prose)
    prose = re.sub(r"^([\s>]*\[[^\]]+\]):", rf"\1{BREAK}:", prose)
    prose = re.sub(rf"\]\((?={_LOOPBACK.pattern})", "] (", prose, flags=re.IGNORECASE)
    return _LOOPBACK.sub(r"`\g<0>`", _PING.sub(f"@{BREAK}", prose))


def _defuse_bluntly(text: str) -> str:
    return re.sub(r"[@<&!\]]|:(?=\\?/)", rf"\g<0>{BREAK}", text)


def _is_harmless(text: str) -> bool:
    found: dict[str, object] = {}  # link definitions, which are rendered as nothing
    tokens = _PARSER.parse(text, found)
    inline = (child for token in tokens for child in token.children or ())
    return not found and not any(map(_is_harmful, (*tokens, *inline)))


def _is_harmful(token: Token) -> bool:
    if token.type == "text":
        return any(each.search(token.content) for each in (_PING, _LOOPBACK, _ALERT))
    if token.type == "link_open":
        return is_loopback(str(token.attrs["href"]))
    return token.type in ("image", "html_inline", "html_block")


def postable(text: str, limit: int) -> list[str]:
    """Splits text that is already defused. A cut can turn code into prose, so each part is checked again."""
    parts = split(text, limit)
    if len(parts) == 1:
        return parts
    if ours := _LEADING_ALERT.match(text):  # defused text has none
        first, *rest = postable(text[ours.end() :], limit - ours.end())
        return [ours[0] + first, *rest]
    return [
        piece for part in parts for piece in ([part] if _is_harmless(part) else split(_defuse_bluntly(part), limit))
    ]

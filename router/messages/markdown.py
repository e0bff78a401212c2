"""Making Markdown safe to post, and cutting it to a service's length limit."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from pyromark.event import Event

from rules.text import markdown
from rules.text.long_texts import text_parser

BREAK = "\u200b"  # has no width, and ends whatever syntax it interrupts

_BACKTICKS = re.compile(r"(`+)")
_PING = re.compile(r"(?<![A-Za-z0-9])@(?=[\w-]+/[\w-]|(?:channel|here|everyone)\b)")
_LOOPBACK_HOST = r"https?://(?:[^\s/@]*+@)?(?:[\w.-]*localhost\.?|127(?:\.\d++){1,3}|0\.0\.0\.0|\[::1?\])(?![.-]*+\w)"
_LOOPBACK = re.compile(rf"{_LOOPBACK_HOST}[^\s)>\]`]*", re.IGNORECASE)
_HTML = re.compile(r"<(?!https?://|[A-Za-z0-9._+-]++@[A-Za-z0-9.-]++>)(?=[A-Za-z/!?])")
_ALERT = re.compile(r"\[(?=!\w+\])")  # GitHub draws a coloured box for it, which is the form of our evidence
_LEADING_ALERT = re.compile(r"(?:### .*\n\n)?> \[![A-Z]+\]\n(?:>.*\n)+\n")
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})(.*)")
_FENCE_LINE = re.compile(r"^ {0,3}(?:```|~~~).*", re.MULTILINE)
_GAP = "\n\0\n"  # stands for code, since normalised text has no NUL
_INLINE = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")


@text_parser
def defuse(text: str) -> str:
    """No team ping, raw HTML (so no marker and nothing hidden), image, alert or loopback link survives.

    Code is kept.
    """
    text = markdown.normalised(text).replace("<!-- signalbox", f"<{BREAK}!-- signalbox")
    gentle = outside_code(text, _defuse_prose)
    # Markdown has too many corners for the pass above to be sure, so the parser has the last word.
    safe = gentle if _is_harmless(gentle) else _defuse_bluntly(text)
    fence = None
    for line in _FENCE_LINE.findall(safe):
        fence = _fence_after(line, fence)
    return f"{safe}\n{fence[0]}" if fence and _ends_in_fence(safe) else safe


def outside_code(text: str, change: Callable[[str], str]) -> str:
    """Applies `change` to the text less its code. It must treat each line by itself."""
    text = markdown.normalised(text)
    in_code = _code_lines(text)
    lines = text.split("\n")
    code: list[str] = []
    for number, line in enumerate(lines):
        if number in in_code or "`" in line:
            pieces = ["", line, ""] if number in in_code else _around_spans(line)
            code += pieces[1::2]
            lines[number] = _GAP.join(pieces[::2])
    prose = change("\n".join(lines)).split(_GAP)
    return "".join(chain.from_iterable(zip(prose, [*code, ""], strict=True)))


def plain(text: str) -> str:
    """The words without their markup."""
    blocks: list[str] = []
    words: list[str] = []
    for event in markdown.events(text):
        match event:
            case "SoftBreak" | "HardBreak":
                words.append("\n")
            case {"Text": str(piece)} | {"Code": str(piece)} | {"Html": str(piece)} | {"InlineHtml": str(piece)}:
                words.append(piece)
            case {"End": end} if words and end not in _INLINE:
                blocks.append("".join(words).rstrip("\n"))
                words = []
            case {"Start": {"List": _} | {"BlockQuote": _} | {"CodeBlock": _} | {"Heading": _}} if words:
                words.append("\n")  # after the words of a list's item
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


def _code_lines(text: str) -> set[int]:
    """The numbers of the lines in blocks of code."""
    if not any(mark in text for mark in ("```", "~~~", "    ", "\t")):
        return set()
    text = markdown.as_github_reads(text)
    source = text.encode()
    numbers: set[int] = set()
    line = position = 0
    for event, span in markdown.events_with_ranges(text):
        if event == {"End": "CodeBlock"}:
            line += source.count(b"\n", position, span["start"])
            position = span["start"]
            numbers.update(range(line, line + source.count(b"\n", position, span["end"] - 1) + 1))
    return numbers


def _ends_in_fence(text: str) -> bool:
    return markdown.html(f"{text}\n\nend").endswith("</code></pre>\n")


def _around_spans(line: str) -> list[str]:
    """Prose, a code span, prose, and so on. A span ends at the next run of as many backticks."""
    parts = _BACKTICKS.split(line)
    closing: dict[int, int | None] = {}
    nearest: dict[str, int] = {}
    for at in range(len(parts) - 2, 0, -2):
        closing[at], nearest[parts[at]] = nearest.get(parts[at]), at
    pieces: list[str] = []
    position = 0
    for at in range(1, len(parts), 2):
        if at > position and (end := closing[at]) and not parts[at - 1].endswith("\\"):
            pieces += ["".join(parts[position:at]), "".join(parts[at : end + 1])]
            position = end + 1
    return [*pieces, "".join(parts[position:])]


def _defuse_prose(prose: str) -> str:
    prose = _HTML.sub("&lt;", re.sub(r"(?<!!)!++\[", "[", prose))
    prose = _ALERT.sub(f"[{BREAK}", prose)
    prose = re.sub(r"(?m)^((?:[^\S\n]|>)*+\[[^\]\n]++\]):", rf"\1{BREAK}:", prose)
    prose = re.sub(rf"\]\((?={_LOOPBACK_HOST})", "] (", prose, flags=re.IGNORECASE)
    return _LOOPBACK.sub(r"`\g<0>`", _PING.sub(f"@{BREAK}", prose))


def _defuse_bluntly(text: str) -> str:
    return re.sub(r"[@<&!\]]|:(?=\\?/)", rf"\g<0>{BREAK}", text)


def _is_harmless(text: str) -> bool:
    read = markdown.as_github_reads(text)
    if markdown.has_padded_tables(read) or markdown.is_too_deep(read):  # so not parsed as GitHub would parse it
        return False
    if markdown.has_link_definitions(read) or _does_harm(markdown.events(read)):  # a definition shows as nothing
        return False
    # Parsers differ on what is a table, and with that on what is code.
    return not (markdown.may_have_tables(read) and _does_harm(markdown.events(text, with_tables=False)))


def _does_harm(events: Iterable[Event]) -> bool:
    prose: list[str] = []
    doubtful: list[str] = []
    in_code = has_stray_backtick = False
    for event in events:
        if isinstance(event, str):
            continue
        [(kind, content)] = event.items()
        if kind == "End":
            in_code, has_stray_backtick = False, has_stray_backtick and content in _INLINE
        elif kind == "Start":
            if isinstance(content, dict):
                if "Image" in content or ("Link" in content and is_loopback(content["Link"]["dest_url"])):
                    return True
                in_code = "CodeBlock" in content
        elif kind == "Text":
            if not in_code:
                prose.append(str(content))
                has_stray_backtick = has_stray_backtick or "`" in prose[-1]
        elif kind != "Code":  # raw HTML
            return True
        elif has_stray_backtick:  # after one, GitHub misses some code spans
            doubtful.append(str(content))
    words, spans = "\n".join(prose), "\n".join(doubtful)
    return (
        _defuse_prose(spans) != spans or "&#" in spans or any(each.search(words) for each in (_PING, _LOOPBACK, _ALERT))
    )


def postable(text: str, limit: int, most: int | None = None) -> list[str]:
    """The first `most` parts of defused text. A cut can turn code into prose, so each is checked again."""
    parts = split(text, limit)
    if len(parts) == 1:
        return parts
    if ours := _LEADING_ALERT.match(text):  # defused text has none
        first, *rest = postable(text[ours.end() :], limit - ours.end(), most)
        return [ours[0] + first, *rest]
    checked = ([part] if _is_harmless(part) else split(_defuse_bluntly(part), limit) for part in parts[:most])
    return [piece for pieces in checked for piece in pieces][:most]

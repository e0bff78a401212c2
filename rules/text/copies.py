"""Finding our own posts in a person's message. Mail clients and pastes repeat them with no quote marks.

A copy is known by our words around a command, and only by their letters and digits. So wrapping and lost markup make no
difference. A command that was copied alone is the person's own, unless it stands under a mail's header.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from rules.text.long_texts import text_parser

_QUOTED_LINE = re.compile(r"^ {0,3}>.*", re.MULTILINE)
_NOT_WORDS = re.compile(r"</?[a-z][^<>]{0,200}>|&#?\w{1,8};|[^\w?<&]+|[_<&]")
_LINE_END = re.compile(r"[\r\n]")

# How each post that spells out a command reads there.
# tests/acceptance/access/test_authority.py tries them on real posts.
_HEADING = re.compile(
    r"t[0-9]{1,15}(?:in\w{1,200}?)?approvethis(?:plan|change|merge|deploy|toolcall|setup|public\w{1,20})\?"
)
_END_OF_REQUEST = re.compile("replywiththisline|orsaywhattododifferently")
_LEAD_IN = re.compile(r"(?:tocarryonreply|ifyoumeant[0-9]+slatest\w{1,30}reply|didyoumean)\Z")
_ENDING = re.compile(r"[a-z]{4,7}(?:[0-9a-f]{12})?aloneonaline\?|reject[0-9a-f]{12}reasonorjust")
_APPROVAL = re.compile(r"approve([0-9a-f]{12})\w{0,20}")

# What a mail client writes above its copy, in any language: labelled lines, or a dated line that ends in a colon.
_LABEL = re.compile(r"[ *]{0,4}\w[\w -]{0,20}[:\uff1a]")
_DATED = re.compile(r"\D*\d.*[:\uff1a]")
_FROM_GITHUB = re.compile(r"\[bot\]|notifications@|\*@\*|\[[\w.-]{1,100}/[\w.-]{1,100}\] ")
_LINE = re.compile(r"\S[^\r\n]*")

_NEIGHBOURS = 16  # letters beside a command in a worker's reply that show a copy


def without_copies(text: str, mention: str) -> str:
    """With each mention broken that is part of a copy. `mention` is its pattern."""
    # What is marked as a quote counts for nothing anyway, and must not take a person's answer below it for its own.
    unquoted = _QUOTED_LINE.sub(lambda line: " " * len(line[0]), text)
    starts, pieces = _split(unquoted, mention)
    words = list(map(_letters, pieces))
    copied = [starts[number] for number in _copied(words)]
    # However little of our post is left under a mail's header, nothing there lets work go ahead.
    go = [start for start, after in zip(starts, words[1:], strict=True) if after.startswith(("approve", "resume"))]
    if go and (header := _unquoted_mail(text)) is not None:
        copied += (start for start in go if start > header)
    return _broken(text, copied)


@text_parser
def without_copies_of(text: str, posts: tuple[str, ...], mention: str) -> str:
    """The same for posts whose words are a model's."""
    ours = {side for post in posts for _, sides in _surroundings(post, mention) for side in sides}
    return _broken(text, (start for start, sides in _surroundings(text, mention) if sides & ours)) if ours else text


def _copied(pieces: list[str]) -> Iterator[int]:
    """Mention number n stands between the pieces n and n + 1."""
    request_began: int | None = None
    for number, before in enumerate(pieces):
        if request_began is None and _HEADING.search(before):
            request_began = number
        ends_request = _END_OF_REQUEST.search(before) is not None
        if ends_request and request_began is not None:  # a plan or a diff can hold anything
            yield from range(request_began, number)
            request_began = None
        if number == len(pieces) - 1:
            break
        after = pieces[number + 1]
        if (ends_request and after.startswith("approve")) or _LEAD_IN.search(before[-80:]) or _ENDING.match(after):
            yield number
        if number and (approval := _APPROVAL.fullmatch(before)) and after.startswith(f"reject{approval[1]}reason"):
            yield from (number - 1, number)
    if request_began is not None:
        # Nothing shows where a request that was cut short ends, so only what holds work back may follow it.
        rest = range(request_began, len(pieces) - 1)
        yield from (number for number in rest if not pieces[number + 1].startswith(("stop", "reject")))


def _unquoted_mail(text: str) -> int | None:
    """Where the header of a mail from GitHub starts, unless quote marks show what is copied under it."""
    found = None
    for line, following in pairwise(_LINE.finditer(text) if _FROM_GITHUB.search(text) else ()):
        first, second = line[0][:300].rstrip(), following[0][:300]
        if second.startswith(">"):
            found = None
        elif found is None and not first.startswith(">"):
            is_labelled = _LABEL.match(first) and _LABEL.match(second) and _FROM_GITHUB.search(first + second)
            if is_labelled or (_FROM_GITHUB.search(first) and _DATED.fullmatch(first)):
                found = line.start()
    return found


def _surroundings(text: str, mention: str) -> Iterator[tuple[int, set[tuple[str, str]]]]:
    """Each mention's line, once with the letters that lead up to it and once with those that follow."""
    starts, pieces = _split(text, mention)
    for start, before, after in zip(starts, pieces, pieces[1:], strict=False):
        line, rest = map(_letters, [*_LINE_END.split(after, maxsplit=1), ""][:2])
        before = _letters(before)
        sides = {(before[-_NEIGHBOURS:], line[:4])} if before else set()
        yield start, sides | ({("", line + rest[:_NEIGHBOURS])} if rest else set())


def _split(text: str, mention: str) -> tuple[list[int], list[str]]:
    pattern = re.compile(mention, re.IGNORECASE)
    return [found.start() for found in pattern.finditer(text)], pattern.split(text)


def _letters(text: str) -> str:
    return _NOT_WORDS.sub("", text.lower())


def _broken(text: str, starts: Iterable[int]) -> str:
    cuts = sorted({start + 1 for start in starts})
    return "\u200b".join(text[begin:end] for begin, end in zip([0, *cuts], [*cuts, None], strict=True))

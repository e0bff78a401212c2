"""What a model probably meant by a text that is not in a file, or by a path that leads nowhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest
from posixpath import basename, splitext

_MAX_CANDIDATES = 50
_MAX_PLACES = 200  # a line that stands in more says nothing about where the text is
_COMPARED_CHARS = 400
_MAX_PATHS = 5


def nearest_lines(lines: Sequence[str], wanted: Sequence[str]) -> int | None:
    """Where, counted from 0, the lines start that are most like those wanted. Only a few are compared closely."""
    offsets = {line.strip(): offset for offset, line in enumerate(wanted) if line.strip()}
    if not offsets:
        return None
    places = defaultdict(list)
    for at, line in enumerate(map(str.strip, lines)):
        if line in offsets:
            places[line].append(at - offsets[line])
    votes = Counter(start for found in places.values() for start in found[:_MAX_PLACES])
    longest = max(offsets, key=len)
    words = sorted(set(re.findall(r"\w+", longest[:_COMPARED_CHARS])), key=len)[-6:]
    shared = Counter(at for word in words for at, line in enumerate(lines) if word in line)
    starts = {at - offsets[longest] for at, _ in shared.most_common(_MAX_CANDIDATES)}
    starts |= {start for start, _ in votes.most_common(_MAX_CANDIDATES)}
    matcher = SequenceMatcher(None, "", _squeezed(wanted), autojunk=False)

    def likeness(start: int) -> float:
        matcher.set_seq1(_squeezed(lines[max(start, 0) : start + len(wanted)]))
        return sum(block.size for block in matcher.get_matching_blocks()) / len(_squeezed(wanted))

    def rank(start: int) -> tuple[int, float]:
        return votes[start], likeness(start)

    likeliest = nlargest(10, sorted(starts), key=lambda start: (votes[start], shared[start + offsets[longest]]))
    best = max(likeliest, key=rank, default=None)
    return max(best, 0) if best is not None and likeness(best) >= 0.5 else None


def _squeezed(lines: Sequence[str]) -> str:
    return " ".join(" ".join(lines).split())[:_COMPARED_CHARS]


def nearest_paths(paths: Sequence[str], wanted: str) -> list[str]:
    """Those with its name in another folder or with another ending, or else with a name that is spelt much like it."""
    name = basename(wanted).lower()[:_COMPARED_CHARS]
    names = {basename(path).lower() for path in paths}
    stem = splitext(name)[0]
    alike = {name} & names or {each for each in names if splitext(each)[0] == stem}
    if not alike:
        alike = set(get_close_matches(name, [each for each in names if abs(len(each) - len(name)) < 6], cutoff=0.8))
    found = [path for path in paths if basename(path).lower() in alike]
    folders = set(wanted.split("/"))
    return nlargest(_MAX_PATHS, found, key=lambda path: len(folders.intersection(path.split("/"))))

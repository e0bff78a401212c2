"""Whether two facts say the same. In doubt they do not: a duplicate costs a line, and a wrong merge loses a fact."""

import re
from functools import lru_cache

_LETTERS = r"[\w\u0300-\u036f\u0900-\u0eff]+"  # \w leaves out accents and vowel signs
# Flags, paths and versions stay whole, so that `-v` is not `-V`, and 3.11 is not 11.3.
_WORD = re.compile(rf"[-./~$@]{{0,9}}+{_LETTERS}(?:[-./:=@']+{_LETTERS})*[+#/*%]*|!?[<>=&|]+")
_LEADING_CLAUSE = re.compile(r"((?:to|in|on|for|before|after|when|if) [^,]+), ([^,]+)", re.IGNORECASE)
_FILLER = frozenset({"an", "the", "please", "always", "do", "does", "is", "are"})
_NEGATION = re.compile(r"not|no|never|cannot|dont|\w+n't")
# A model's rewording may add or drop other words, but none of these.
_PIVOTAL = re.compile(r"avoid|without|only|except|unless|instead|before|after|nicht|nie|kein\w*|pas|jamais|nunca|não")
_CONNECTIVES = frozenset({"and", "be", "by", "for", "in", "it", "must", "of", "on", "should", "to", "use", "with"})
_NOT = "not"


@lru_cache(maxsize=8_192)
def words(text: str) -> tuple[str, ...]:
    """In order, since "lint before tests" is not "tests before lint"."""
    text = re.sub(r"(?i)(?<=not|n't) always", " every time", text.replace("\u2019", "'"))
    if clauses := _LEADING_CLAUSE.fullmatch(text):
        text = f"{clauses[2]} {clauses[1]}"
    found = _WORD.findall(re.sub(r"^A |(?<!\S)a ", "", text))
    return tuple(word for word in map(_plain, found) if word not in _FILLER)


def is_same(one: str, other: str) -> bool:
    return words(one) == words(other)


def is_opposite(one: str, other: str) -> bool:
    return _negations(one) != _negations(other) and _affirmed(one) == _affirmed(other)


def is_rewording(one: str, other: str) -> bool:
    """One is the other with a few words added."""
    shorter, longer = sorted((words(one), words(other)), key=len)
    rest = iter(longer)
    is_within = all(word in rest for word in shorter)
    return is_within and len(shorter) >= 0.6 * len(longer) and _pivots(one) == _pivots(other)


def could_repeat(one: str, other: str) -> bool:
    """Checks a model's claim that they do. One may say more than the other, but no word may be swapped."""
    ours, theirs = ({word for word in words(text) if word not in _CONNECTIVES} for text in (one, other))
    is_within = bool(ours & theirs) and (ours <= theirs or theirs <= ours)
    return is_within and all(word.isalpha() for word in ours ^ theirs) and _pivots(one) == _pivots(other)


def _plain(word: str) -> str:
    lower = word.lower()
    if _NEGATION.fullmatch(lower):
        return _NOT
    if not word.isalpha():
        return word if word[0] in "-./~$" else lower
    is_plural = len(word) > 3 and lower not in _FILLER and not lower.endswith(("ss", "ps"))  # https is not http
    return lower.removesuffix("s") if is_plural else lower


def _negations(text: str) -> int:
    return words(text).count(_NOT)


def _affirmed(text: str) -> list[str]:
    return [word for word in words(text) if word != _NOT]


def _pivots(text: str) -> list[tuple[str, ...]]:
    said = words(text)
    return [said[at : at + 3] for at, word in enumerate(said) if word == _NOT or _PIVOTAL.fullmatch(word)]

"""Ranking texts by the words of a query, with SQLite's full-text engine, whichever database holds the ledger."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from adapters.text import storable

_MAX_TERMS = 64
_EXCERPT_WORDS = 48
_FILLER = frozenset(
    """a about all also an and any are as at be but by can could did do does for from had has have how i if in into is
    it its me my no not of on or our please should so that the their then there these they this to us was we were what
    when where which who why will with would you your""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Hit:
    position: int
    excerpt: str


def rank(query: str, texts: Sequence[str], limit: int) -> list[Hit]:
    """The texts that have any of the query's words, in any inflection, best first."""
    words = dict.fromkeys(word for word in re.findall(r"\w+", query.lower()) if word not in _FILLER)
    terms = " OR ".join(f'"{word}"' for word in list(words)[:_MAX_TERMS])
    if not (terms and texts):
        return []
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE texts USING fts5(body, tokenize = 'porter unicode61')")
        index.executemany("INSERT INTO texts (rowid, body) VALUES (?, ?)", enumerate(map(storable, texts)))
        best = "SELECT rowid, snippet(texts, 0, '', '', '…', ?) FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT ?"
        return [Hit(*row) for row in index.execute(best, (_EXCERPT_WORDS, terms, limit))]

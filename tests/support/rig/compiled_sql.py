"""SQLAlchemy compiles each statement once for each engine, and every test has new engines."""

from sqlalchemy import Engine
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.util import LRUCache

_compiled = LRUCache(5_000)


def share_between_engines():
    # A cache's key holds the engine's own dialect object.
    DefaultDialect.__eq__ = lambda self, other: type(self) is type(other)
    DefaultDialect.__hash__ = lambda self: hash(type(self))
    # Not the `compiled_cache` option: setting that from an event would make every statement look for listeners.
    Engine._compiled_cache = property(lambda _: _compiled, lambda _, _own: None)

from tests.ledger.conftest import advance, backend, ledger, sqlite_template, url
from tests.slack.conftest import world

__all__ = ["advance", "backend", "ledger", "sqlite_template", "url", "world"]

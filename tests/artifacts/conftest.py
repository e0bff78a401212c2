from tests.ledger.conftest import backend, ledger, sqlite_template, url
from tests.slack.conftest import world

__all__ = ["backend", "ledger", "sqlite_template", "url", "world"]

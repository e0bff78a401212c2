from tests.ledger.conftest import backend, ledger, postgres_template, sqlite_template, url
from tests.slack.conftest import world

__all__ = ["backend", "ledger", "postgres_template", "sqlite_template", "url", "world"]

from tests.ledger.conftest import backend, ledger, postgres_template, sqlite_template, url

__all__ = ["backend", "ledger", "postgres_template", "sqlite_template", "url"]

from tests.ledger.conftest import backend, ledger, sqlite_template, url

__all__ = ["backend", "ledger", "sqlite_template", "url"]

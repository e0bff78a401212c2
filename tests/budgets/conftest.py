from tests.ledger.conftest import advance, backend, ledger, sqlite_template, url

__all__ = ["advance", "backend", "ledger", "sqlite_template", "url"]

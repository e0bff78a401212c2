from tests.ledger.conftest import advance, backend, ledger, postgres_template, sqlite_template, url

__all__ = ["advance", "backend", "ledger", "postgres_template", "sqlite_template", "url"]

from tests.ledger.conftest import backend, empty_url, postgres

__all__ = ["backend", "empty_url", "postgres"]

from tests.ledger.conftest import backend, empty_url

__all__ = ["backend", "empty_url"]

import pytest

from tests.explaining.desk import Desk
from tests.explaining.week import busy_week
from tests.ledger.conftest import advance, ledger, sqlite_template, url

__all__ = ["advance", "busy_week", "ledger", "sqlite_template", "url"]


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def backend(request):
    return request.param


@pytest.fixture
def desk(ledger):
    return Desk(ledger)

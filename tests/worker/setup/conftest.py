import pytest


@pytest.fixture(autouse=True)
def _no_real_lookups(names):
    """Every test here gets the fake resolver."""

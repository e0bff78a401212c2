from contextlib import closing

import pytest

from tests.fakes.embeddings import FakeEmbeddings
from tests.ledger.conftest import backend, ledger, rivals, sqlite_template, url
from tests.slack.conftest import world

__all__ = ["backend", "ledger", "rivals", "sqlite_template", "url", "world"]


@pytest.fixture
def embeddings():
    with closing(FakeEmbeddings()) as fake:
        yield fake

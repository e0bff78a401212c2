"""Full-text and vector search together."""

import asyncio

import pytest

from adapters.llm.embedders.remote import RemoteEmbedder
from adapters.llm.settings import EmbeddingSettings
from tests.support.builders.memory import FACT, import_file, known
from tests.support.fakes.faults import Pause
from tests.support.fakes.model import KEY
from tickets.memory import facts
from worker.memory import search
from worker.memory.search import Search

# Full-text search passes over these words, and the fake embedder does not.
RIDDLE = "It is what it is."


@pytest.fixture
def find(ledger, embeddings, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    import_file(ledger, f"## acme/api\n- {FACT}\n- {RIDDLE}")

    async def ranked(query, name):
        embedder = RemoteEmbedder(EmbeddingSettings(**embeddings.table | {"name": name}))
        try:
            return [fact.text for fact in await Search(ledger, embedder, 0.25).rank(query, ledger.query(facts.known))]
        finally:
            await embedder.close()

    return lambda query, name="words": asyncio.run(ranked(query, name))


def test_a_fact_is_embedded_once_for_each_embedder_and_found_with_no_word_to_match(ledger, embeddings, find):
    assert (find("what is it"), find("staging port"), find("invoices round up")) == ([RIDDLE], [FACT], [])
    assert embeddings.texts.count(FACT) == 1
    assert find("what is it", "other") == [RIDDLE]
    assert (embeddings.texts.count(FACT), known(ledger)[FACT].embedder) == (2, "other")


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_embedder_that_hangs_is_not_waited_for(embeddings, find, monkeypatch):
    monkeypatch.setattr(search, "EMBEDDING_SECONDS", 0.3)
    embeddings.will(pause := Pause())
    assert find("staging ports") == [FACT]
    pause.release()

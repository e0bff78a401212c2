"""Embedders: an endpoint over HTTP, and what an operator can get wrong with a local model."""

import asyncio
import math
import sys

import pytest
from pydantic import ValidationError

from adapters.llm.embedders import open_embedder
from adapters.llm.embedding import normalised
from adapters.llm.messages import ModelFailure, Usage
from adapters.llm.settings import LOCAL_EMBEDDER, EmbeddingSettings
from signalbox.demo.serving import Response
from tests.support.fakes.embeddings import FakeEmbeddings, vector_of
from tests.support.fakes.faults import Pause
from tests.support.fakes.model import KEY, fails


@pytest.fixture
def server(_sealed_environment, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    server = FakeEmbeddings()
    yield server
    server.close()


@pytest.fixture
def embed(tmp_path):
    async def once(table, texts):
        embedder = open_embedder(EmbeddingSettings(**table), tmp_path)
        try:
            return await embedder.embed_counted(texts)
        finally:
            await embedder.close()

    return lambda table, texts=("one", "two"): asyncio.run(once(table, texts))


def answer(*vectors):
    return Response(200, {"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)][::-1]})


def test_many_texts_go_in_batches_and_come_back_in_order_with_their_usage(server, embed):
    texts = [f"text {number}" for number in range(70)]
    embedded = embed(server.table | {"headers_env": {"X-Gateway-Key": "MODEL_API_KEY"}}, texts)
    assert {request.headers["x-gateway-key"] for request in server.requests} == {KEY}
    assert embedded.vectors == [normalised(vector_of(text)) for text in texts]
    assert (embedded.usage, len(server.requests)) == (Usage("words", 140), 3)


def test_an_answer_out_of_order_and_with_no_usage_is_read(server, embed):
    server.will(answer([3, 4], [0, 2]))
    embedded = embed(server.table)
    assert (embedded.vectors, embedded.usage.input_tokens) == ([[0.6, 0.8], [0, 1]], 2)


def test_empty_huge_and_broken_text_does_not_fail_its_batch(server, embed):
    assert len(embed(server.table, ["", " \n", "長" * 50_000, "half \ud83d"]).vectors) == 4
    assert (embed(server.table, []).vectors, len(server.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("step", "says", "is_transient"),
    [
        (fails(503, "busy"), "HTTP 503: busy", True),
        (fails(401, f"bad key {KEY}"), "check MODEL_API_KEY", False),
        (fails(404), "check name and base_url", False),
        (None, "the connection failed", True),
        (Response(200, b"<html>"), "no list of vectors", True),
        (answer([1, 0]), "2 vectors of one size", True),
        (answer([1, 0], [1]), "2 vectors of one size", True),
        (answer([1, 0], [0, 0]), "zero or not finite", True),
        (answer([1, 0], [math.nan, 1]), "could not be read", True),
    ],
)
def test_a_failure_is_explained_and_never_retried(server, embed, step, says, is_transient):
    server.will(step)
    with pytest.raises(ModelFailure, match=says) as raised:
        embed(server.table)
    assert (raised.value.is_transient, len(server.requests)) == (is_transient, 1) and KEY not in str(raised.value)


def test_a_rate_limit_says_how_long_to_wait(server, embed):
    server.will(Response(429, {}, {"Retry-After": "7"}))
    with pytest.raises(ModelFailure) as raised:
        embed(server.table)
    assert raised.value.retry_after == 7


def test_a_silent_server_times_out(server, embed):
    server.will(pause := Pause())
    with pytest.raises(ModelFailure, match=r"did not answer in 0\.1 seconds"):
        embed(server.table | {"timeout_seconds": 0.1})
    pause.release()


def test_openais_key_and_account_never_reach_another_server(server, embed, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-for-openai-alone")
    server.will(answer([1], [1]))
    with pytest.raises(ModelFailure, match="key was refused"):
        embed(server.table | {"api_key_env": None})
    assert "openai-alone" not in str(server.requests[0].headers)


def test_a_missing_key_is_named_and_nothing_is_sent(server, embed):
    with pytest.raises(ModelFailure, match="set UNSET_KEY"):
        embed(server.table | {"api_key_env": "UNSET_KEY"})
    assert not server.requests


def test_a_missing_extra_gives_the_fix(embed, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(ModelFailure, match=r"pip install .*\[embeddings\]"):
        embed({"provider": "local"})


def test_a_folder_with_no_model_or_a_broken_one_is_named(embed, tmp_path):
    with pytest.raises(ModelFailure, match="mine holds no onnx/model"):
        embed({"provider": "local", "folder": "mine"})
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ModelFailure, match=r"could not be run .*; check its folder"):
        embed({"provider": "local", "folder": "mine"})


@pytest.mark.parametrize(
    "table",
    [
        {"provider": "anthropic", "name": "m"},
        {"provider": "openai"},
        {"provider": "openai-compatible", "name": "m"},
        {"provider": "ollama", "name": "m", "folder": "/models"},
        {"provider": "local", "base_url": "http://127.0.0.1:1"},
    ],
)
def test_settings_that_cannot_work_are_refused(table):
    with pytest.raises(ValidationError):
        EmbeddingSettings(**table)


def test_a_local_model_needs_no_name():
    assert EmbeddingSettings(provider="local").name == LOCAL_EMBEDDER
    assert EmbeddingSettings(provider="local", folder="/models/mini").name == "mini"


@pytest.mark.slow
def test_doctor_tries_the_embedder(world, server):
    world.configure(models={"embedding": server.table})
    world.model.otherwise = fails(503)
    report = world.cli("doctor", "--json").stdout
    assert "words (openai-compatible) gave a vector of 512 numbers" in report

import pytest

from tests.adapters.llm.conversation import Conversation
from tests.support.fakes.providers import Endpoint


@pytest.fixture
def endpoint(_sealed_environment, monkeypatch):
    for name in ("DEEPSEEK_API_KEY", "OPENROUTER_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    endpoint = Endpoint()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", endpoint.url)
    yield endpoint
    endpoint.close()
    assert not endpoint.problems


@pytest.fixture
def talk(endpoint):
    return Conversation(endpoint)

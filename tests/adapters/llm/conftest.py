import socket

import pytest

from tests.adapters.llm.conversation import KEY, Conversation
from tests.support.fakes import clouds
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


@pytest.fixture
def cloud(_sealed_environment, monkeypatch, tmp_path):
    """No SDK finds the developer's login, looks for a metadata server or reaches any host but the fakes."""
    resolve, elsewhere = socket.getaddrinfo, []

    def only_loopback(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            elsewhere.append(host)
            raise socket.gaierror("only the fakes may be reached")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    variables = {
        "HOME": tmp_path,
        "no_proxy": "*",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "account.json",
        "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
        "TEAM_KEY": KEY,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    cloud = clouds.Cloud()
    yield cloud
    cloud.close()
    assert not cloud.problems and not elsewhere

from pathlib import Path

import pytest

from signalbox.config.model import parse_config
from signalbox.errors import Problem
from worker.network.allowlist import Allowlist
from worker.network.presets import PRESETS
from worker.network.registries import clients
from worker.network.registries.settings import Registry
from worker.settings import WebSettings

SECRET = "ghp_" + "s" * 30


def one(keys):
    return f"registries = [{{ {keys} }}]"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('setpu = "make"', "setup"),
        ('checks = "make"', 'did you mean "check"'),
        ("check = false", "or [] for none"),
        ('setup = ["make", " "]', "setup[1]: write a command"),
        pytest.param(f"check = {['true'] * 101}", "list at most 100", id="too many"),
        ('env = { HOME = "/" }', "set by the sandbox"),
        ('env = { "A;B" = "1" }', "letters, digits"),
        (f'env = {{ TOKEN = "{SECRET}" }}', "use registries"),
        ('registries = { kind = "npm" }', "a list of tables"),
        (one(f'kind = "npm", url = "https://me:{SECRET}@npm.test"'), "no credential"),
        (one('kind = "npm", url = "https://npm.test/a/../b"'), "https:// URL"),
        (one('kind = "npm", url = "http://localhost"'), "1024"),
        (one(f'kind = "npm", url = "https://npm.test", token_env = "{SECRET}"'), "never its value"),
        (one('kind = "npm", url = "https://npm.test", token_env = "SIGNALBOX_GITHUB_TOKEN"'), "Signalbox's own"),
        (one('kind = "npm", url = "https://npm.test", tokenenv = "A"'), "token_env"),
        (one('kind = "npm", url = "https://npm.test", scope = "acme"'), '"@acme"'),
        (one('kind = "npm", url = "https://a.test" }, { kind = "npm", url = "https://b.test"'), "its own scope"),
    ],
)
def test_a_mistake_is_named_and_no_credential_is_repeated(line, advice):
    with pytest.raises(Problem) as raised:
        parse_config(f'[repos."acme/api"]\n{line}'.encode(), Path("signalbox.toml"))
    assert 'repos."acme/api"' in str(raised.value) and advice in str(raised.value) and SECRET not in str(raised.value)


def test_a_registry_replaces_the_public_one_unless_its_preset_is_listed(tmp_path):
    registries = [
        Registry(kind="python", url="https://a.test/py"),
        Registry(kind="go", url="https://a.test/go", scope="a.test"),
    ]
    lists = [Allowlist(WebSettings(), listed, registries) for listed in ((), PRESETS)]
    lists[1].open_preset("go", ("https://modules.test/go", "https://sums.test"))
    alone, beside = (clients.configure(each, tmp_path, "", {}) for each in lists)
    assert (
        alone["PIP_INDEX_URL"]
        == alone["UV_DEFAULT_INDEX"]
        == beside["PIP_EXTRA_INDEX_URL"]
        == "https://a.test/py/simple/"
    )
    assert "PIP_EXTRA_INDEX_URL" not in alone and "PIP_INDEX_URL" not in beside
    assert (alone["GOPROXY"], alone["GONOSUMDB"]) == ("https://a.test/go", "*")
    assert (beside["GOPROXY"], beside["GONOSUMDB"]) == ("https://a.test/go,https://modules.test/go", "a.test")

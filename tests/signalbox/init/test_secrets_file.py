import os
from pathlib import Path

import pytest

from signalbox.config.model import load_config
from signalbox.config.secrets import read_secrets
from signalbox.config.secrets_file import SecretsFile, load_with_secrets
from signalbox.errors import Problem
from tests.support.fakes.github.keys import private_pem
from tests.support.harnesses.command import doctor, signalbox, write_config

FILE = Path(".signalbox/secrets.env")
TOKEN = "SIGNALBOX_GITHUB_TOKEN"


@pytest.fixture(autouse=True)
def _data_dir(_own_folder_and_environment):
    FILE.parent.mkdir(mode=0o700)


@pytest.mark.parametrize(
    "content",
    [
        f"{TOKEN}=a$b".encode(),
        f"# note\r\n\r\nexport {TOKEN} = 'a$b'  # ours\r\n".encode("utf-8-sig"),
        f'{TOKEN}="a$b"\r\n'.encode("utf-16"),
        f"{TOKEN}=\r{TOKEN}=a$b \r".encode(),
    ],
)
def test_it_is_read_however_it_was_saved(content):
    FILE.write_bytes(content)
    load_with_secrets(None)
    assert read_secrets().github.token.get_secret_value() == "a$b"


def test_the_environment_wins_and_only_known_names_are_taken():
    write_config(models={"default": {"provider": "ollama", "name": "m", "api_key_env": "TEAM_KEY"}})
    FILE.write_text(f"{TOKEN}=file\nTEAM_KEY=key\nEDITOR_HOOK=x\nSIGNALBOX_DATABASE_URL=sqlite:///a")
    os.environ[TOKEN] = "environment"
    config = load_with_secrets(None)
    assert (os.environ[TOKEN], config.models.default.api_key, config.database_url) == (
        "environment",
        "key",
        "sqlite:///a",
    )
    assert "EDITOR_HOOK" not in os.environ


def test_a_key_goes_to_the_address_that_stands_beside_it(model):
    FILE.write_text(f"OPENAI_API_KEY=proxy-key\nOPENAI_BASE_URL={model.url}\nSIGNALBOX_MODEL=small\n")
    chosen = load_with_secrets(None).models.for_work
    assert (chosen.api_key, chosen.address, chosen.name) == ("proxy-key", model.url, "small")


def test_it_holds_a_cloud_s_variables_and_a_gateway_s_header_for_the_model_that_uses_them():
    write_config(models={"default": {"provider": "bedrock", "name": "m", "headers_env": {"X-Key": "GATEWAY_KEY"}}})
    FILE.write_text("AWS_SECRET_ACCESS_KEY=a\nAWS_REGION=b\nGATEWAY_KEY=c\nAZURE_CLIENT_SECRET=d\n")
    model = load_with_secrets(None).models.default
    assert model.read_secrets() == {"AWS_SECRET_ACCESS_KEY": "a", "GATEWAY_KEY": "c"}
    assert (os.environ["AWS_REGION"], os.environ.get("AZURE_CLIENT_SECRET")) == ("b", None)


def test_the_key_is_found_beside_it_from_any_folder(monkeypatch, tmp_path):
    write_config()
    FILE.write_text("SIGNALBOX_GITHUB_APP_ID=7\nSIGNALBOX_GITHUB_PRIVATE_KEY=app.pem\n")
    FILE.with_name("app.pem").write_text(private_pem())
    monkeypatch.chdir("/")
    load_with_secrets(tmp_path / "signalbox.toml")
    assert read_secrets().github.private_key.get_secret_value() == private_pem()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# note\n\nhunter2hunter2\n", "line 3 cannot be read"),
        (f"{TOKEN}: hunter2hunter2\n", "line 1 cannot be read"),
        (f'{TOKEN}="hunter2hunter2\n', "line 1 cannot be read"),
        (f"{TOKEN}=hunter2\0hunter2\n", "line 1 cannot be read"),
        (f"{TOKEN}=\u201chunter2hunter2\u201d\n", "curly quotes"),
        (f"{TOKEN}=hunter2\n{TOKEN}=hunter3\n", "given twice"),
    ],
)
def test_a_bad_line_is_named_but_never_quoted(text, said):
    FILE.write_text(text)
    with pytest.raises(Problem, match=said) as problem:
        load_with_secrets(None)
    assert "hunter" not in str(problem.value)


@pytest.mark.parametrize("command", [("serve",), ("ask", "Why?"), ("tickets",)])
def test_the_commands_read_it(command):
    FILE.write_text("SIGNALBOX_DATABASE_URL=mysql://nowhere\n")
    write_config(mode="live")  # with no sandbox, so that `serve` could never start
    assert "SIGNALBOX_DATABASE_URL: " in signalbox(*command).err


def test_saving_keeps_other_lines_and_any_value():
    FILE.write_text(f"# mine\n\n{TOKEN}=\nOTHER=kept")
    secrets, value = SecretsFile(load_config(None)), "a 'b' \\n \"c\" #d ${HOME}\\"
    secrets.save({TOKEN: value, "OTHER": "", "BLANK": ""})
    assert secrets.read() == {TOKEN: value, "OTHER": "kept"}
    assert FILE.read_text().startswith(f"# mine\n\n{TOKEN}=") and FILE.read_text().endswith("kept\nBLANK=\n")


@pytest.mark.parametrize(
    ("text", "mode", "status", "said"),
    [
        ("SIGNALBOX_SLACK_SIGNING_SECRET=a", 0o600, "ok", "1 variable"),
        ("SIGNALBOX_SLACK_SIGNING_SECRET=a", 0o644, "failed", "chmod 600"),
        ("SIGNALBOX_GITHUB_TOKN=a", 0o600, "warning", f"did you mean {TOKEN}?"),
        ("SIGNALBOX_GITHUB_WEBHOOK_SECRET=a", 0o600, "warning", "the environment overrides"),
        ("nonsense", 0o600, "failed", "NAME=value"),
    ],
)
def test_doctor_judges_it(text, mode, status, said):
    write_config()
    os.environ["SIGNALBOX_GITHUB_WEBHOOK_SECRET"] = "b"
    FILE.write_text(text)
    FILE.chmod(mode)
    FILE.parent.chmod(0o755)
    findings = doctor()
    assert findings["secrets"]["status"] == status and said in str(findings["secrets"])
    assert findings["database"]["status"] == "ok"

"""`secrets.env`: variables that every command adds to its environment.

It lies in `data_dir`, which git ignores and which no sandbox sees, wherever the config is.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO
from pathlib import Path

import structlog
from dotenv.parser import Binding, parse_stream

from adapters.llm.settings import ADDRESS_VARIABLES, CLOUD_VARIABLES, USUAL_NAMES, ModelSettings
from router.github.settings import GitHubSecrets
from router.slack.settings import SlackSecrets
from signalbox.config.model import OVERRIDES, Config, load_config
from signalbox.config.text_files import decode
from signalbox.errors import Problem

log = structlog.get_logger()

PRIVATE_KEY = "SIGNALBOX_GITHUB_PRIVATE_KEY"
USUAL_KEYS = tuple(ModelSettings(provider=each, name=name).key_variable or "" for each, name in USUAL_NAMES.items())
_HEADING = "# Signalbox reads these at start-up. A variable that is set in the environment wins.\n"
_exported: dict[str, str] = {}  # what the file has put in the environment, and so may replace


def load_with_secrets(config_file: Path | None, leave_out: Iterable[str] = ()) -> Config:
    config = load_config(config_file)
    secrets = SecretsFile(config)
    secrets.variables.difference_update(leave_out)
    return config if secrets.export().isdisjoint(OVERRIDES.values()) else load_config(config_file)


def load_registry_tokens(config: Config) -> None:
    """Takes up those that were added to the file or changed there, and has all of them redacted from now on."""
    registries = [each for repo in config.repos.values() for each in repo.registries if each.token_env]
    if not registries:
        return
    _reload(config, (each.token_env for each in registries))
    for registry in registries:
        registry.secrets()


def load_model_keys(config: Config) -> None:
    """Takes up those that were replaced in the file."""
    models = (config.models.for_work, *dict(config.models).values())
    _reload(config, (variable for each in models if each for variable in each.secret_variables))


def _reload(config: Config, variables: Iterable[str | None]) -> None:
    secrets = SecretsFile(config)
    secrets.variables.intersection_update(variables)
    try:
        secrets.export()
    except Problem as problem:
        log.warning("secrets.not_reloaded", error=str(problem), fix="the earlier ones stay until it is mended")


class SecretsFile:
    def __init__(self, config: Config) -> None:
        self.path = config.data_dir / "secrets.env"
        self.key_path = config.data_dir / "github-app.pem"
        # Only these are taken from it, so that it cannot set PATH or a proxy.
        self.variables = {*OVERRIDES.values(), *service_variables(), *_model_variables(config)}
        if config.web.search and config.web.search.key_variable:
            self.variables.add(config.web.search.key_variable)
        self.variables.update(name for server in config.mcp.values() for name in server.variables)
        self.variables.update(
            each.token_env for repo in config.repos.values() for each in repo.registries if each.token_env
        )

    def read(self) -> dict[str, str]:
        values: dict[str, str] = {}
        for binding in self._bindings():
            if binding.key and (value := (binding.value or "").strip()):
                if values.setdefault(binding.key, value) != value:
                    raise Problem(f"{self.path}: {binding.key} is given twice; remove one")
                if re.match("[\u2018\u2019\u201c\u201d]", value):
                    raise Problem(f"{self.path}: {binding.key} is in curly quotes; remove them")
        key = values.get(PRIVATE_KEY)
        if key and "PRIVATE KEY" not in key and not key.startswith("~"):
            values[PRIVATE_KEY] = str(self.path.parent / key)
        return values

    def export(self) -> set[str]:
        """Returns the names that it added to the environment."""
        usable = {name: value for name, value in self.read().items() if name in self.variables}
        added = {name: value for name, value in usable.items() if os.environ.get(name, "") in ("", _exported.get(name))}
        os.environ.update(added)
        _exported.update(added)
        return set(added)

    def has(self, name: str) -> bool:
        """Here or in the environment."""
        return bool(os.environ.get(name) or self.read().get(name))

    def save(self, values: Mapping[str, str]) -> None:
        """Keeps every other line. An empty value only adds a blank for the operator to fill in."""
        pending, text = dict(values), ""
        for binding in self._bindings():
            original = binding.original.string
            value = pending.pop(binding.key or "", "")
            text += _leading_space(original) + _line(binding.key or "", value) if value else original
        text = (text or _HEADING).removesuffix("\n") + "\n"
        write_private(self.path, text + "".join(_line(name, value) for name, value in pending.items()))

    def _bindings(self) -> Iterator[Binding]:
        try:
            text = decode(self.path.read_bytes(), self.path)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            raise Problem(f"{self.path}: {error.strerror}; run as the user who owns it") from None
        for binding in parse_stream(StringIO(text)):
            is_named = binding.value is not None and re.fullmatch(r"\w+", binding.key or "", re.ASCII)
            if binding.error or (binding.key and not is_named) or "\0" in (binding.value or ""):
                # The line itself may hold a secret.
                number = binding.original.line + _leading_space(binding.original.string).count("\n")
                raise Problem(f"{self.path}: line {number} cannot be read; write it as NAME=value")
            yield binding


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and never readable by others, even for a moment."""
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}; make its folder writable") from None


def _line(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w./:+-]*", value):
        value = "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"
    return f"{name}={value}\n"


def _leading_space(text: str) -> str:
    return text.removesuffix(text.lstrip())


def service_variables() -> Iterator[str]:
    for kind in (GitHubSecrets, SlackSecrets):
        yield from (f"{kind.model_config.get('env_prefix')}{field.upper()}" for field in kind.model_fields)


def _model_variables(config: Config) -> Iterator[str]:
    # Were an address ignored, a proxy's key would go to the vendor.
    yield from (*USUAL_KEYS, "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "SIGNALBOX_MODEL")
    for settings in (*dict(config.models).values(), config.skills.images):
        if settings:
            yield from (*settings.secret_variables, *CLOUD_VARIABLES.get(settings.provider, ()))
            if address := ADDRESS_VARIABLES.get(settings.provider):
                yield address

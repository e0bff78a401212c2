"""Reading `signalbox.toml`, and saying exactly what is wrong with it."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from adapters.llm.prices import is_known
from adapters.llm.settings import Models
from router.github.settings import GitHubSettings
from router.notifications.settings import DigestSettings, ReminderSettings
from router.settings import RepoSettings
from router.slack.settings import SlackSettings
from router.watchdog.settings import WatchdogSettings
from rules.policy import Policy
from rules.validation import suggestion
from signalbox.config import lint
from signalbox.config.text_files import decode
from signalbox.errors import Problem
from tickets.admin.retention import Retention
from tickets.models.settings import DAILY_USD, Budgets, Timing
from worker.settings import WorkerConfig
from worker.setup.settings import BuildSettings

DEFAULT_FILE = Path("signalbox.toml")
DEFAULT_DATA_DIR = Path(".signalbox")
OVERRIDES = {"database_url": "SIGNALBOX_DATABASE_URL", "redis_url": "SIGNALBOX_REDIS_URL"}


def _check_repo_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+/[\w.-]+", name):
        raise ValueError('name one repository, as in [repos."owner/name"]')
    return name


class Repository(RepoSettings, BuildSettings, extra="forbid", frozen=True):
    """A `[repos]` table: the router's keys and the worker's."""


class Config(Policy, WorkerConfig, extra="forbid", frozen=True):
    data_dir: Path = DEFAULT_DATA_DIR
    """The folder for the ledger, secrets and workspaces, relative to the config file."""
    listen: str = "127.0.0.1:8700"
    """The address of the console and the webhooks, in plain HTTP."""
    public_url: str | None = Field(None, pattern=r"^https?://[\w.:\[\]-]+/?$")
    """Where people reach the console. Digests and reminders link to it, unless it is a loopback address."""
    database_url: str | None = Field(None, repr=False)
    """A `postgresql://` URL. Unset, the ledger is SQLite in `data_dir`."""
    redis_url: str | None = Field(None, repr=False)
    """A `redis://`, `rediss://` or `unix://` URL. With it, turns run on worker hosts."""
    models: Models = Models()
    """Which model does what."""
    github: GitHubSettings = GitHubSettings()
    """Where GitHub is, and how often it is polled."""
    slack: SlackSettings = SlackSettings()
    """Where Slack is, and how it is paced."""
    budgets: Budgets = Budgets()
    """Caps on steps, tokens, time and money. They are checked before each model call."""
    timing: Timing = Timing()
    """Leases, deadlines and pauses."""
    retention: Retention = Retention()
    """What the daemon deletes, once an hour. By default, it keeps everything."""
    watchdog: WatchdogSettings = WatchdogSettings()
    """How long a fault may last before the watchdog repairs it or raises an alarm."""
    digest: DigestSettings | None = None
    """A summary in Slack of open decisions, finished work, failures and spend."""
    reminders: ReminderSettings = ReminderSettings()
    """Direct messages in Slack to people who keep a ticket waiting: the requester, or else the other approvers."""
    repos: dict[Annotated[str, AfterValidator(_check_repo_name)], Repository] = Field(default_factory=dict)
    """How one repository is set up, checked, merged and deployed."""

    @field_validator("listen")
    @classmethod
    def _is_host_and_port(cls, value: str) -> str:
        value = value.strip()
        host, _, port = value.rpartition(":")
        if not (host and port.isascii() and port.isdigit() and int(port) < 65_536):
            raise ValueError('write a host and a port, such as "127.0.0.1:8700"')
        return value

    @field_validator("database_url")
    @classmethod
    def _is_known_database(cls, value: str | None) -> str | None:
        try:
            if value is None or make_url(value).get_backend_name() in ("postgresql", "postgres", "sqlite"):
                return value
        except (ArgumentError, ValueError):
            pass
        raise ValueError('write a URL such as "postgresql://user@host/signalbox", or leave it out for SQLite')

    @field_validator("redis_url")
    @classmethod
    def _is_redis(cls, value: str | None) -> str | None:
        with suppress(ValueError):
            url = urlsplit(value or "")
            is_address = url.scheme in ("redis", "rediss") and url.hostname and url.port != 0
            if (
                value is None
                or (is_address and re.fullmatch(r"/?\d*", url.path))
                or (url.scheme == "unix" and url.path)
            ):
                return value
        raise ValueError('write a URL such as "redis://:password@host:6379/0", or leave it out for one machine')

    @model_validator(mode="after")
    def _check_mcp(self) -> Self:
        lint.check_allowlists(self, self.mcp)
        lint.check_credentials(self.models, self)
        return self

    @model_validator(mode="after")
    def _lint(self) -> Self:
        lint.check(self, self.repos)
        return self

    @property
    def known_repos(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*super().known_repos, *map(str.lower, self.repos))))

    @property
    def usable(self) -> Self:
        """With no model to do the work, nothing is live."""
        return self.observing() if self.models.problem else self

    @model_validator(mode="after")
    def _can_count_money(self) -> Self:
        if model := self.unpriced:
            fix = "give its table price = { input = 3, output = 15 }, in dollars for a million tokens, or cap tokens"
            raise ValueError(f"budgets: a cap in usd cannot hold, because the price of {model} is unknown; {fix}")
        return self

    @property
    def unpriced(self) -> str | None:
        """A model that would spend money past a cap unseen. The day's default counts it at an assumed price."""
        budgets, models = self.budgets, self.models
        is_default = budgets.day.usd in (DAILY_USD, False)
        if is_default and not any(each.usd for each in (budgets.ticket, budgets.person, budgets.repo)):
            return None
        used = (models.for_work, *(settings for _, settings in models), self.skills.images)
        return next((each.name for each in used if each and each.provider != "local" and not is_known(each)), None)

    @property
    def console_url(self) -> str:
        host, _, port = self.listen.rpartition(":")
        here = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
        return (self.public_url or f"http://{here}:{port}").rstrip("/")

    @property
    def unshared_ledger(self) -> str | None:
        """What to tell a router whose hosts may be looking at another ledger."""
        if self.redis_url and self.sqlite_file:
            return f"no other machine can see {self.sqlite_file}; set database_url to the fleet's PostgreSQL"
        return None

    @property
    def sqlite_file(self) -> Path | None:
        """The ledger's file, unless a server holds it."""
        if not self.database_url:
            return self.ledger_file
        url = make_url(self.database_url)
        return Path(url.database or "") if url.get_backend_name() == "sqlite" else None

    @property
    def ledger_file(self) -> Path:
        return self.data_dir / "ledger.db"


def load_config(path: Path | None) -> Config:
    """With no path given and no `signalbox.toml` here, everything has its default."""
    file = path or DEFAULT_FILE
    try:
        content = file.read_bytes() if path or file.exists() else b""
    except OSError as error:
        raise Problem(f"{file}: {error.strerror}; give the config's path with --config") from None
    return parse_config(content, file)


def parse_config(content: bytes, file: Path) -> Config:
    table = _table(decode(content, file), file)
    overridden = {key: value for key, name in OVERRIDES.items() if (value := os.environ.get(name))}
    try:
        config = Config.model_validate(table | overridden)
    except ValidationError as error:
        # A misspelt key also makes the real one missing, and the misspelling is the one to report.
        first, *others = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        where = next((OVERRIDES[key] for key in overridden if first["loc"] == (key,)), file)
        raise Problem(f"{where}: {_explain(first, table)}" + (" (and there is more)" if others else "")) from None
    config = config.model_copy(update={"skills": config.skills.relative_to(file.parent)})
    config = config.model_copy(update={"data_dir": (file.parent / config.data_dir.expanduser()).resolve()})
    ledger = [Path(f"{config.sqlite_file}{end}") for end in ("", "-wal", "-shm")] if config.sqlite_file else []
    own = [path.absolute() for path in (config.data_dir, file, *ledger, *config.models.key_files)]
    return config.model_copy(update={"mcp": {name: server.hiding(*own) for name, server in config.mcp.items()}})


def _table(text: str, file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Problem(f"{file}: {error}; {_syntax_advice(text, str(error))}") from None


def _syntax_advice(text: str, error: str) -> str:
    number = re.search(r"line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    if line.startswith("```"):
        return "remove the ``` lines around the config"
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return "replace the curly quotes with straight ones"
    if "\u00a0" in line:
        return "replace the no-break space with an ordinary one"
    if "\\" in line:
        return "put text with backslashes in 'single quotes'"
    if table := re.match(r"\s*\[+(rules|schedules)\]", line):
        return f"start each one with [[{table[1]}]], in double brackets"
    key = re.match(r"\s*([\w.-]+)\s*[=:]", line)
    return f"write {key[1] if key else 'each key'} once, as key = value, with text in quotes"


def _explain(error: ErrorDetails, table: dict[str, Any]) -> str:
    location, message = error["loc"], error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        message = f"unknown key; {_advice_on_key(location)}"
    elif error["type"] == "missing":
        message = "this key is required; add it"
    elif location[:1] == ("repos",) and location[2:3] in (("setup",), ("check",)) and error["type"] in _COMMAND_ERRORS:
        message = "write a command in quotes, a list of commands, or [] for none; leave it out to have it detected"
    elif error["type"] == "too_long":
        message = f"list at most {error['ctx']['max_length']}"
    elif error["type"] in ("tuple_type", "dict_type", "model_type"):
        is_list = error["type"] == "tuple_type" or location[-1] == "approvers"
        message = "write a list, in [square brackets]" if is_list else "write a table of keys and values"
        if location[-1] == "registries":
            message = 'write a list of tables, as in [{ kind = "npm", url = "https://npm.example.org" }]'
        if location in (("rules",), ("schedules",)):
            message = f"start each {str(location[0])[:-1]} with [[{location[0]}]], in double brackets"
    elif error["type"] == "string_pattern_mismatch":
        message = _PATTERN_ADVICE.get(str(location[-1]), message)
        if location[0] == "mcp":
            message = "name a server with at most 20 small letters, digits and hyphens, starting with a letter"
    return f"{_key_path(location, table)}: {message}" if location else message


_COMMAND_ERRORS = ("tuple_type", "string_type", "string_too_short")
_PATTERN_ADVICE = {
    "api_key_env": "give the NAME of an environment variable that holds the key, never the key itself",
    "base_url": "write a URL that starts with http:// or https://",
    "api_url": "write a URL that starts with https://, with no credential in it",
    "public_url": 'write a scheme and a host with no path, such as "https://signalbox.example.com"',
    "git_url": "write a URL that starts with https:// or file:///, with no credential in it",
    "workflow": 'give the workflow\'s file name alone, such as "deploy.yml"',
}


def _key_path(location: tuple[int | str, ...], table: dict[str, Any]) -> str:
    path = ""
    for part in location:
        if isinstance(part, int):
            path += f"[{part}]"
        elif part != "[key]":
            path += f".{part}" if re.fullmatch(r"[\w-]+", part) else f'."{part}"'
    if location[0] in ("rules", "schedules") and len(location) > 1:
        entry = table[str(location[0])][location[1]]
        if isinstance(entry, dict) and (name := entry.get("name")):
            path += f' ({str(location[0])[:-1]} "{name}")'
    return path.removeprefix(".")


def _advice_on_key(location: tuple[int | str, ...]) -> str:
    key, model = str(location[-1]), _model_at(location[:-1])
    if key in Config.model_fields:
        return "it belongs at the top of the file, above the first [table]"
    if key in ("setup", "check") and location[0] != "repos":
        return 'it belongs in a repository\'s table, below [repos."owner/name"]'
    return suggestion(key, model.model_fields)


def _model_at(location: tuple[int | str, ...]) -> type[BaseModel]:
    shape: Any = Config
    for part in location:
        if get_origin(shape) in (dict, tuple):
            shape = get_args(shape)[-1 if get_origin(shape) is dict else 0]
        else:
            shape = shape.model_fields[part].annotation
        if type(None) in get_args(shape):
            shape = get_args(shape)[0]
    model: type[BaseModel] = shape
    return model

"""What the operator asks for, by flag or by answer. Ids and names are taken in the forms that people paste."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError, field_validator

from adapters.llm.settings import Provider
from rules.scope import Scope
from rules.validation import ANYONE, Channel, Login, Repo, SlackAccount
from signalbox.errors import Problem
from signalbox.init.presets import Preset

_LISTS = {"repos": "repo", "members": "member", "channels": "channel"}


def _words(values: list[str]) -> list[str]:
    return list(dict.fromkeys(word for value in values for word in re.findall(r"[^\s,;]+", value)))


def _repo_in(text: str) -> str:
    address = re.match(r"(?:\w+://[^/]+/|[\w.-]+@[\w.-]+:)([^/]+/[^/?#]+)", text)
    return (address[1] if address else text).removesuffix("/").removesuffix(".git")


def _channel_in(text: str) -> str:
    link = re.match(r"https://\S+/(?:archives|client/\w+)/(\w+)", text)
    return link[1] if link else text


def _member_in(text: str) -> dict[str, str | None]:
    account, _, login = text.partition("=")
    return {"slack": account, "github": login.removeprefix("@") or None}


def _login_in(text: str) -> str:
    login = text.strip().removeprefix("@")
    if login == ANYONE or login.endswith("[bot]"):
        raise ValueError(f'"{login}" is not one person; give your own GitHub login')
    return login


def _check_text(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise ValueError("it is empty, or holds a control character; type it again")
    return text.strip()


Text = Annotated[str, AfterValidator(_check_text)]


class Member(BaseModel, frozen=True):
    slack: SlackAccount
    github: Login | None


class InitOptions(BaseModel, extra="forbid", frozen=True):
    github: bool | None = None
    slack: bool | None = None
    repos: Annotated[tuple[Annotated[Repo, BeforeValidator(_repo_in)], ...], BeforeValidator(_words)] = ()
    members: Annotated[tuple[Annotated[Member, BeforeValidator(_member_in)], ...], BeforeValidator(_words)] = ()
    channels: Annotated[tuple[Annotated[Channel, BeforeValidator(_channel_in)], ...], BeforeValidator(_words)] = ()
    preset: Preset | None = None
    login: Annotated[Login, BeforeValidator(_login_in)] | None = None
    scope: Scope | None = None
    deploy_workflow: Text | None = None
    deploy_environment: Text | None = None
    provider: Provider | None = None
    model: Text | None = None
    base_url: Text | None = None
    api_key_env: Text | None = None
    name: Login | None = None
    public_url: Text | None = None
    github_api_url: Text | None = None

    @classmethod
    def of(cls, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise Problem(f"{flag_of(str(first['loc'][0]))}: {first['msg'].removeprefix('Value error, ')}") from None

    def adding(self, **values: Any) -> Self:
        checked = self.of(**values)
        return self.model_copy(update={key: getattr(checked, key) for key in values})

    @field_validator("repos")
    @classmethod
    def _each_once(cls, repos: tuple[str, ...]) -> tuple[str, ...]:
        return tuple({repo.lower(): repo for repo in repos}.values())

    @field_validator("public_url")
    @classmethod
    def _can_be_reached(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if not re.fullmatch(r"https://[\w.-]+(:\d{1,5})?(/[\w./~%-]*)?", url, re.ASCII):
            raise ValueError('write the https:// address of the daemon\'s proxy, such as "https://bot.example.com"')
        if re.match(r"https://(localhost|127\.[\d.]+|0\.0\.0\.0)([:/]|$)", url, re.IGNORECASE):
            raise ValueError("GitHub and Slack cannot reach that; leave it out, and no public address is needed")
        return re.sub(r"(/webhooks/(github|slack))?/*$", "", url)

    @property
    def deploy(self) -> dict[str, str]:
        action = {"workflow": self.deploy_workflow, "environment": self.deploy_environment}
        return {key: value for key, value in action.items() if value}

    @property
    def effective_scope(self) -> Scope:
        return self.scope or (Scope.DEPLOY if self.deploy or self.preset is Preset.STRICT else Scope.CHANGE)

    @property
    def owner(self) -> str | None:
        """The one GitHub account that `solo` lets in."""
        linked = {member.github for member in self.members if member.github}
        return self.login or (linked.pop() if len(linked) == 1 else None)


@dataclass(frozen=True)
class AppOptions:
    """How to create the GitHub App."""

    create: bool | None
    is_organisation: bool | None
    code: str | None
    opens_browser: bool
    port: int
    seconds: float

    @property
    def is_asked_for(self) -> bool:
        return bool(self.create) or self.code is not None


def flag_of(field: str) -> str:
    return "--" + _LISTS.get(field, field).replace("_", "-")

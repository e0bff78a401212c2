"""What a GitHub App for Signalbox must be allowed, and GitHub's flow for creating one from a manifest."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, SecretStr, ValidationError

from adapters.redaction import register_secret
from router.failures import Refused
from router.github.api.transport import Transport
from router.github.settings import GitHubSettings, site_of
from tickets.models.records import DeployAction

WEBHOOK_PATH = "/webhooks/github"
EVENTS = (
    *("issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"),
    *("check_run", "check_suite", "status", "workflow_run", "push"),
)
_LEVELS = (None, "read", "write", "admin")
_MAX_NAME = 34
_SECONDS = 20


class CreatedApp(BaseModel, hide_input_in_errors=True):
    id: int
    slug: str
    html_url: str
    pem: SecretStr
    webhook_secret: SecretStr | None = None
    events: tuple[str, ...] = ()


def permissions_for(*, pushes: bool, deploys: Iterable[DeployAction]) -> dict[str, str]:
    needed = {
        "metadata": "read",
        "contents": "write" if pushes else "read",
        "issues": "write",
        "pull_requests": "write",
        "checks": "read",
        "statuses": "read",
        "actions": "read",
    }
    for deploy in deploys:
        needed["actions" if deploy.workflow else "deployments"] = "write"
    return needed


def beyond(these: Mapping[str, str], those: Mapping[str, str]) -> dict[str, str]:
    """The permissions among `these` that `those` do not cover."""
    return {name: level for name, level in these.items() if _LEVELS.index(level) > _LEVELS.index(those.get(name))}


def app_manifest(
    settings: GitHubSettings, name: str, owner: str, permissions: Mapping[str, str], public_url: str | None
) -> dict[str, Any]:
    manifest: dict[str, Any] = {
        "name": f"{name}-{owner}"[:_MAX_NAME].rstrip("-"),  # it must be unique on the whole site
        "description": "Works on issues and pull requests, and stops at each gate until a person approves.",
        "url": f"{site_of(settings)}/{owner}",
        "public": False,
        "default_permissions": dict(permissions),
    }
    if public_url:  # GitHub refuses a webhook with no URL, even an inactive one
        manifest |= {"hook_attributes": {"url": public_url + WEBHOOK_PATH}, "default_events": list(EVENTS)}
    return manifest


def apps_page(settings: GitHubSettings, organisation: str | None) -> str:
    return site_of(settings) + (f"/organizations/{quote(organisation)}" if organisation else "") + "/settings/apps"


def token_page(settings: GitHubSettings) -> str:
    """For a classic token, because a fine-grained one cannot be granted Checks."""
    return f"{site_of(settings)}/settings/tokens/new?scopes=repo&description=signalbox"


def install_page(html_url: str) -> str:
    """From the App's own address, because Enterprise Server keeps Apps under another path."""
    return f"{html_url}/installations/new"


async def is_organisation(settings: GitHubSettings, owner: str) -> bool:
    transport = Transport(settings.api_url, _SECONDS)
    try:
        return bool((await transport.getitem("/users/{owner}", {"owner": owner}))["type"] == "Organization")
    finally:
        await transport.close()


async def exchange(settings: GitHubSettings, code: str) -> CreatedApp:
    """A code works once, so whoever calls this must keep the result."""
    transport = Transport(settings.api_url, _SECONDS)
    try:
        answer = await transport.write("POST", "/app-manifests/{code}/conversions", {"code": code})
        app = CreatedApp.model_validate(answer)
    except ValidationError:
        raise Refused("the answer holds no App") from None
    finally:
        await transport.close()
    if app.webhook_secret:
        register_secret(app.webhook_secret.get_secret_value())
    return app

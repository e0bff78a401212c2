"""Who Signalbox is on GitHub, and what that App or token has been granted."""

from collections.abc import Mapping
from typing import Any

from gidgethub.apps import get_jwt

from router.failures import Unauthorized
from router.github.api.transport import Transport
from router.github.manifest import apps_page, beyond, install_page
from router.github.settings import GitHubSecrets
from signalbox.config.model import Config
from signalbox.config.services import github_permissions, github_teams
from signalbox.doctor.findings import Verdict, failed, ok

# As GitHub's settings pages name them, where that is not the API's name in words.
_LABELS = {"statuses": "Commit statuses"}


def spelt_out(permissions: Mapping[str, str]) -> str:
    labelled = ((_LABELS.get(name, name.replace("_", " ").capitalize()), level) for name, level in permissions.items())
    return ", ".join(f"{label} ({level})" for label, level in labelled)


class App:
    def __init__(self, config: Config, secrets: GitHubSecrets) -> None:
        assert secrets.app_id and secrets.private_key
        self._config = config
        self._id, self._key = secrets.app_id, secrets.private_key.get_secret_value()
        self.transport = Transport(config.github.api_url, config.timing.send_seconds)
        self.record: dict[str, Any] = {}

    async def get(self, path: str) -> Any:
        return await self.transport.getitem(path, jwt=get_jwt(app_id=self._id, private_key=self._key))

    @property
    def install_page(self) -> str:
        return install_page(self.record["html_url"])

    @property
    def settings_page(self) -> str:
        owner = self.record["owner"]
        organisation = owner["login"] if owner.get("type") == "Organization" else None
        return f"{apps_page(self._config.github, organisation)}/{self.record['slug']}"

    async def sign_in(self) -> Verdict:
        try:
            self.record = await self.get("/app")
        except Unauthorized as error:
            return failed(
                str(error).rpartition("; ")[0],
                "SIGNALBOX_GITHUB_PRIVATE_KEY must be a current key of the App that SIGNALBOX_GITHUB_APP_ID names, "
                "and this machine's clock must be right",
            )
        return ok(f"the App {self.record['slug']}")

    async def check_rights(self) -> Verdict:
        needed, granted = github_permissions(self._config), self.record["permissions"]
        if missing := beyond(needed, granted):
            fix = f"add that at {self.settings_page}/permissions, then accept the change on each installation"
            return failed(f"the App lacks {spelt_out(missing)}", fix)
        spare = beyond(granted, needed)
        return ok("all that the config needs" + (f", and also {spelt_out(spare)}" if spare else ", and no more"))


class Token:
    def __init__(self, config: Config, secrets: GitHubSecrets) -> None:
        assert secrets.token
        self._config = config
        self._token = secrets.token.get_secret_value()
        self.transport = Transport(config.github.api_url, config.timing.send_seconds)
        self._scopes: set[str] | None = None

    async def sign_in(self) -> Verdict:
        try:
            response = await self.transport.request("GET", "/user", oauth_token=self._token)
        except Unauthorized as error:
            return failed(str(error).rpartition("; ")[0], "put a token that has not expired in SIGNALBOX_GITHUB_TOKEN")
        if "x-oauth-scopes" in response.headers:  # GitHub tells a classic token's scopes only there
            self._scopes = set(response.headers["x-oauth-scopes"].replace(",", " ").split())
        login = response.json()["login"]
        return ok(
            f"a token of {login}. Signalbox writes as them, so GitHub will not let them approve its pull requests"
        )

    async def check_rights(self) -> Verdict:
        scopes = self._scopes
        if scopes is None:
            needed = spelt_out(github_permissions(self._config))
            return ok(f"GitHub does not list a fine-grained token's, so reads and pushes are tried. It needs {needed}")
        if not scopes & {"repo", "public_repo"}:
            return failed("the token lacks the scope repo", "add it to the token, under Developer settings")
        if github_teams(self._config) and not scopes & {"read:org", "write:org", "admin:org"}:
            return failed("the token lacks the scope read:org, for teams", "add it, under Developer settings")
        return ok(f"scopes {', '.join(sorted(scopes))}")

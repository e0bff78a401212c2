"""Signing in with a token, or as a GitHub App."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Protocol

import jwt
import structlog
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from adapters import clock
from adapters.redaction import register_secret
from router.failures import Refused, TryLater, Uncertain
from router.github.api.transport import Transport

log = structlog.get_logger()

# Long enough for a slow push to finish on the token that it started with.
_RENEW_AHEAD = timedelta(minutes=10)


@dataclass(frozen=True)
class Account:
    login: str
    id: int

    @property
    def email(self) -> str:
        return f"{self.id}+{self.login}@users.noreply.github.com"


class Credentials(Protocol):
    async def token(self, repo: str) -> str: ...

    def forget(self, repo: str) -> None:
        """Called when GitHub refuses the token."""
        ...

    async def login(self) -> str: ...

    async def repositories(self) -> list[Any]: ...


class TokenCredentials:
    def __init__(self, transport: Transport, token: str) -> None:
        self._transport = transport
        self._token = token

    async def token(self, repo: str) -> str:
        return self._token

    def forget(self, repo: str) -> None:
        """There is no other token to try."""

    async def login(self) -> str:
        return str((await self._transport.getitem("/user", oauth_token=self._token))["login"])

    async def repositories(self) -> list[Any]:
        return await self._transport.list("/user/repos", {}, oauth_token=self._token)


class AppCredentials:
    """Mints a token when one is needed, each for a single repository, or for an organisation's teams."""

    def __init__(self, transport: Transport, app_id: str, private_key: str) -> None:
        self._transport = transport
        self._app_id = app_id
        self._tokens: dict[str, tuple[str, datetime]] = {}
        self._minted: dict[str, list[str]] = defaultdict(list)
        self._minting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        try:
            # Once, because checking a key takes far longer than signing with it, and holds up the event loop.
            self._private_key: Any = load_pem_private_key(private_key.encode(), password=None)
            self._jwt()
        except Exception:
            raise ValueError("SIGNALBOX_GITHUB_PRIVATE_KEY is not an RSA private key in PEM form") from None

    async def token(self, repo: str) -> str:
        repo = repo.lower()
        async with self._minting[repo]:
            if repo not in self._tokens or self._tokens[repo][1] - _RENEW_AHEAD < clock.now():
                self._tokens[repo] = await self._mint(repo)
            return self._tokens[repo][0]

    def forget(self, repo: str) -> None:
        self._tokens.pop(repo.lower(), None)

    async def login(self) -> str:
        return f"{(await self._transport.getitem('/app', jwt=self._jwt()))['slug']}[bot]"

    async def repositories(self) -> list[Any]:
        found = []
        for installation in await self._transport.list("/app/installations", {}, jwt=self._jwt()):
            if installation.get("suspended_at"):
                continue
            try:
                # This token spans the installation, so it may read names and nothing else.
                reach = {"permissions": {"metadata": "read"}}
                token, _ = await self._ask_for_token(installation["id"], f"list:{installation['id']}", reach)
                path = "/installation/repositories"
                found += await self._transport.list(path, {}, within="repositories", oauth_token=token)
            except Refused as error:  # one owner's allow list must not hide the others' repositories
                log.warning("installation.refused", installation=installation["id"], error=error)
        return found

    async def _mint(self, repo: str) -> tuple[str, datetime]:
        name = repo.partition("/")[2]
        path = f"/{'repos' if name else 'orgs'}/{repo}/installation"
        try:
            installation = await self._transport.getitem(path, jwt=self._jwt())
        except Refused as error:
            if error.status != 404:
                raise
            raise Refused(f"the GitHub App is not installed on {repo}") from error
        if name:
            return await self._ask_for_token(installation["id"], repo, {"repositories": [name]})
        if "members" not in installation.get("permissions", {}):
            raise Refused(f"the GitHub App may not read {repo}'s teams; grant it Members (read), and accept that there")
        return await self._ask_for_token(installation["id"], repo, {"permissions": {"members": "read"}})

    async def _ask_for_token(self, installation: int, purpose: str, reach: dict[str, Any]) -> tuple[str, datetime]:
        try:
            path = f"/app/installations/{installation}/access_tokens"
            minted = await self._transport.write("POST", path, {}, reach, jwt=self._jwt())
        except Uncertain as error:
            raise TryLater(str(error)) from error  # a token that nobody received does no harm
        register_secret(minted["token"], replaces=f"installation:{purpose}")
        self._name_quota(purpose, minted["token"], f"installation:{installation}")
        return minted["token"], datetime.fromisoformat(minted["expires_at"])

    def _name_quota(self, repo: str, token: str, quota: str) -> None:
        self._transport.quotas[token] = quota
        self._minted[repo].append(token)
        if len(self._minted[repo]) > 2:  # the one before may still be reading the pages of a list
            self._transport.quotas.pop(self._minted[repo].pop(0), None)

    def _jwt(self) -> str:
        """Not gidgethub's, which goes by the machine's clock. GitHub asks for a minute back, and ten in all."""
        issued_at = int(clock.timestamp()) - 60
        return jwt.encode({"iat": issued_at, "exp": issued_at + 600, "iss": self._app_id}, self._private_key, "RS256")

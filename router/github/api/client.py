"""Authenticated calls to one GitHub, by repository."""

import asyncio
from base64 import b64encode
from collections.abc import Awaitable, Callable
from copy import copy
from typing import Any, Literal, TypeVar

from httpx import URL

from adapters.redaction import register_secret
from router.failures import Unauthorized
from router.git.mirror import Remote
from router.github.api.auth import Account, AppCredentials, Credentials, TokenCredentials
from router.github.api.pages import Page
from router.github.api.transport import Transport, last_check
from router.github.settings import GitHubSecrets, GitHubSettings, site_of

T = TypeVar("T")


class GitHub:
    """Paths are URI templates below /repos/OWNER/NAME, so that values are always escaped."""

    def __init__(
        self, transport: Transport, credentials: Credentials, git_root: str, site: str, upload_url: str | None
    ) -> None:
        self.roots = (git_root, site)  # under which URLs name its repositories
        self.upload_url = upload_url  # None if this host or this credential cannot upload
        self._transport = transport
        self._credentials = credentials
        self._git_root = git_root
        self._signer: str | None = None
        self._login: str | None = None
        self._account: Account | None = None
        self._identifying = asyncio.Lock()

    def signed_for(self, repo: str) -> "GitHub":
        """Uses that repository's token for every other. An App's token then reads only what is public."""
        other = copy(self)
        other._signer = repo
        return other

    async def login(self) -> str:
        async with self._identifying:
            self._login = self._login or await self._credentials.login()
            return self._login

    async def account(self, repo: str) -> Account:
        if self._account is None:
            names = {"login": await self.login()}
            user = await self._signed(
                repo, lambda token: self._transport.getitem("/users/{login}", names, oauth_token=token)
            )
            self._account = Account(user["login"], user["id"])
        return self._account

    async def is_ours(self, item: dict[str, Any], author_field: str = "user") -> bool:
        author = item.get(author_field) or {}
        return str(author.get("login")).lower() == (await self.login()).lower()

    async def get(self, repo: str, path: str = "", /, **values: str | int) -> Any:
        url = f"/repos/{repo}{path}"
        return await self._signed(repo, lambda token: self._transport.getitem(url, values, oauth_token=token))

    async def get_in_org(self, org: str, path: str, /, **values: str | int) -> Any:
        url = f"/orgs/{org}{path}"
        return await self._signed(org, lambda token: self._transport.getitem(url, values, oauth_token=token))

    async def get_if_changed(self, repo: str, path: str, etag: str | None, /, **values: Any) -> Page | None:
        """None if it still has that ETag, which costs nothing of the hourly limit."""
        url = f"/repos/{repo}{path}"
        return await self._signed(repo, lambda token: self._transport.get_if_changed(url, values, token, etag))

    async def page(
        self, repo: str, path: str, number: int, size: int, /, *, etag: str | None, **values: str
    ) -> Page | None:
        paged = f"{path}{'&' if '?' in path else '?'}per_page={size}&page={number}"
        return await self.get_if_changed(repo, paged, etag, **values)

    async def repositories(self) -> list[str]:
        """All that the credential reaches and that can still change."""
        return [each["full_name"] for each in await self._credentials.repositories() if not each.get("archived")]

    async def names_by_id(self) -> dict[int, str]:
        return {each["id"]: each["full_name"].lower() for each in await self._credentials.repositories()}

    def forget_token(self, repo: str) -> None:
        self._credentials.forget(repo)

    async def search_issues(self, repo: str, terms: str, *, at_most: int) -> list[Any]:
        url, values = "/search/issues{?q}", {"q": f"repo:{repo} {terms}"}
        return await self._signed(
            repo, lambda token: self._transport.list(url, values, within="items", at_most=at_most, oauth_token=token)
        )

    async def list(
        self, repo: str, path: str, /, *, within: str | None = None, at_most: int | None = None, **values: str | int
    ) -> list[Any]:
        """Every page. `within` names the field that holds the items, where GitHub wraps them."""
        url = f"/repos/{repo}{path}"
        return await self._signed(
            repo, lambda token: self._transport.list(url, values, within=within, at_most=at_most, oauth_token=token)
        )

    async def download(self, repo: str, path: str) -> str:
        return await self._signed(repo, lambda token: self._transport.download(f"/repos/{repo}{path}", token))

    async def rendered(self, repo: str, path: str) -> str:
        """The body of an issue, a comment or a review, as HTML."""
        url, accept = f"/repos/{repo}{path}", "application/vnd.github.html+json"
        found = await self._signed(repo, lambda token: self._transport.getitem(url, accept=accept, oauth_token=token))
        return str(found.get("body_html") or "")

    async def attachment(self, url: URL, may_follow: Callable[[URL], bool], limit: int) -> bytes:
        """With no credential. Reading stops once it is past `limit` bytes."""
        return await self._transport.attachment(url, may_follow, limit)

    async def query(self, repo: str, query: str, /, **variables: Any) -> dict[str, Any]:
        return await self._signed(repo, lambda token: self._transport.query(query, variables, token))

    async def mutate(self, repo: str, mutation: str, /, **variables: Any) -> None:
        await _check()
        await self._signed(repo, lambda token: self._transport.mutate(mutation, variables, token))

    async def write(
        self, method: Literal["post", "patch", "put"], repo: str, path: str, data: Any, /, **values: str | int
    ) -> Any:
        url = f"/repos/{repo}{path}"
        await _check()
        return await self._signed(
            repo, lambda token: self._transport.write(method.upper(), url, values, data, oauth_token=token)
        )

    async def upload(self, repo: str, repository_id: int, name: str, media_type: str, content: bytes) -> str:
        """Returns the file's address. The caller makes the last check."""
        assert self.upload_url
        url = URL(self.upload_url, params={"name": name, "content_type": media_type, "repository_id": repository_id})
        return await self._signed(repo, lambda token: self._transport.upload(url, content, token))

    async def remote(self, repo: str) -> Remote:
        """The token travels in git's environment, so it is in no URL, argument or config file."""
        named_sender = self._signer or repo
        basic = b64encode(f"x-access-token:{await self._credentials.token(named_sender)}".encode()).decode()
        register_secret(basic, replaces=f"git:{named_sender}")
        env = {
            "GIT_CONFIG_COUNT": "2",
            "GIT_CONFIG_KEY_0": f"http.{self._git_root}/.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {basic}",
            # After a redirect git would send that header to the new host, whichever it is.
            "GIT_CONFIG_KEY_1": "http.followRedirects",
            "GIT_CONFIG_VALUE_1": "false",
        }
        return Remote(f"{self._git_root}/{repo}.git", env, lambda: self._credentials.forget(named_sender))

    async def close(self) -> None:
        await self._transport.close()

    async def _signed(self, repo: str, call: Callable[[str], Awaitable[T]]) -> T:
        repo = self._signer or repo
        try:
            return await call(await self._credentials.token(repo))
        except Unauthorized:
            self._credentials.forget(repo)  # so that the next attempt mints a new one
            raise


async def _check() -> None:
    if check := last_check.get():
        await check()


def connect(settings: GitHubSettings, secrets: GitHubSecrets, seconds: float) -> GitHub | None:
    """None without a credential. Raises ValueError for an unusable key."""
    if not (secrets.token or secrets.app_id):
        return None
    transport = Transport(settings.api_url, seconds)
    credentials: Credentials
    upload_url = None  # GitHub takes no upload from an installation's token, whatever its permissions
    if secrets.app_id and secrets.private_key is not None:
        credentials = AppCredentials(transport, secrets.app_id, secrets.private_key.get_secret_value())
    else:
        assert secrets.token
        token = secrets.token.get_secret_value()
        credentials = TokenCredentials(transport, token)
        upload_url = None if token.startswith("ghs_") else settings.upload_url
    return GitHub(transport, credentials, settings.git_root, site_of(settings), upload_url)

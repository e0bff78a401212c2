"""One repository: through the API, through git, and its way of deploying."""

import re
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from adapters.git import Git, GitError, git_in
from router.failures import Refused
from router.github.api.client import GitHub
from router.github.manifest import beyond
from router.settings import settings_for
from rules.repositories import covers_repo
from rules.sources import GITHUB
from signalbox.config.model import Config
from signalbox.config.services import github_permissions, rules_for
from signalbox.doctor.findings import Finding, Section, Verdict, failed, ok, warning
from signalbox.doctor.github_identity import App, spelt_out

# What a token is tried on, since GitHub does not say what it may do.
_READS = {
    "issues": "/issues",
    "pull_requests": "/pulls",
    "checks": "/commits/{branch}/check-runs",
    "statuses": "/commits/{branch}/status",
    "actions": "/actions/runs",
}


@dataclass
class RepositoryChecks:
    config: Config
    github: GitHub
    app: App | None
    repo: str
    is_visible: bool = False

    async def examine(self, section: Section) -> list[Finding]:
        findings = [await section.examine(self.repo, self._check_api())]
        if not self.is_visible:
            return findings
        findings.append(await section.examine(f"{self.repo} git", self._check_git(), "check git_url and any proxy"))
        deploy = settings_for(self.config.repos, self.repo).deploy
        if deploy and deploy.workflow:
            findings.append(await section.examine(f"{self.repo} deploy", self._check_workflow(deploy.workflow)))
        elif deploy and deploy.environment:
            findings.append(await section.examine(f"{self.repo} deploy", self._check_environment(deploy.environment)))
        return findings

    async def _check_api(self) -> Verdict:
        try:
            found = await self.github.get(self.repo)
        except Refused as error:
            if error.status not in (None, 404):
                raise
            if self.app:
                return failed(str(error), f"check the name, and install the App there: {self.app.install_page}")
            return failed("the token sees no such repository", "check the name, and give the token access to it")
        self.is_visible = True
        if found["full_name"].lower() != self.repo:
            return failed(f"it is now {found['full_name']}", "use that name in the config")
        if found.get("archived"):
            return failed("it is archived, so nothing can be written", "unarchive it, or take it out of the config")
        if lack := await (self._installation_lack(self.app) if self.app else self._token_lack(found["default_branch"])):
            return lack
        rules = [rule for rule in rules_for(self.config, GITHUB) if covers_repo(rule, self.repo)]
        if not found["private"] and (wide := [rule.name for rule in rules if "permission:read" in rule.steerers]):
            return warning(
                f'it is public, so "permission:read" in rule "{wide[0]}" can mean everybody',
                'write "permission:triage" or higher',
            )
        return ok(f"{'private' if found['private'] else 'public'}, default branch {found['default_branch']}")

    async def _installation_lack(self, app: App) -> Verdict | None:
        installation = await app.get(f"/repos/{self.repo}/installation")
        missing = beyond(github_permissions(self.config, self.repo), installation["permissions"])
        # What the App itself lacks is reported once, and not again for each repository.
        if missing and not beyond(missing, app.record["permissions"]):
            fix = f"accept the App's new permissions at {installation['html_url']}"
            return failed(f"its installation has not granted {spelt_out(missing)}", fix)
        return None

    async def _token_lack(self, branch: str) -> Verdict | None:
        missing = {}
        for permission, path in _READS.items():
            try:
                await self.github.get(self.repo, f"{path}?per_page=1", branch=branch)
            except Refused as error:
                if error.status == 403:  # others say only that a feature is off, or that there is no commit
                    missing[permission] = "read"
        return failed(f"the token lacks {spelt_out(missing)}", "grant that to it, or use an App") if missing else None

    async def _check_git(self) -> Verdict:
        remote = await self.github.remote(self.repo)
        pushes = github_permissions(self.config, self.repo)["contents"] == "write"
        with TemporaryDirectory(prefix="signalbox-") as folder:
            await git_in(Path(folder), "init", "--quiet", "--bare", "--template=")
            git = Git(Path(folder))
            try:
                head = await git("ls-remote", remote.url, "HEAD", env=remote.env)
            except GitError as error:
                return failed(str(error), "check git_url, and that the credential may read Contents")
            if not head:
                return failed("it has no commit to work from", "push a first commit to its default branch")
            if not pushes:
                return ok("can fetch")
            commit = await git("commit-tree", "-m", "Never sent", await git("mktree"))
            try:
                # This signs in for a push, and stops before it sends anything.
                await git("push", "--dry-run", remote.url, f"{commit}:refs/heads/signalbox/{commit}", env=remote.env)
            except GitError as error:
                return failed(f"can fetch, but not push ({error})", "give the credential write access to Contents")
        return ok("can fetch and push")

    async def _check_workflow(self, file: str) -> Verdict:
        path = f".github/workflows/{file}"
        try:
            workflow = await self.github.get(self.repo, "/actions/workflows/{file}", file=file)
            source = await self.github.get(self.repo, "/contents/.github/workflows/{file}", file=file)
        except Refused as error:
            if error.status != 404:
                raise
            return failed(f"there is no {path}", "add it to the default branch, or correct deploy in the config")
        if workflow["state"] != "active":
            return failed(f"{path} is {workflow['state'].replace('_', ' ')}", "enable it in the Actions tab")
        if not re.search(rb"(?m)^[^#\n]*\bworkflow_dispatch\b", b64decode(source["content"])):
            return failed(f"{path} cannot be dispatched", "add workflow_dispatch to its `on:`")
        return ok(f"{path} can be dispatched")

    async def _check_environment(self, name: str) -> Verdict:
        try:
            await self.github.get(self.repo, "/environments/{name}", name=name)
        except Refused as error:
            if error.status != 404:
                raise
            return warning(
                f'there is no environment "{name}", so a deploy would create one with no protection',
                "create it in the repository's settings, or correct deploy in the config",
            )
        return ok(f'the environment "{name}" exists')

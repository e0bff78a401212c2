"""Refusing a repository that is too large, before any of it is fetched."""

from router.failures import Refused
from router.github.reads import Repository
from tickets.workspace_settings import MB, WorkspaceSettings


def require_fits(settings: WorkspaceSettings, repository: Repository) -> None:
    limit = settings.repo_mb
    if repository.size > limit * MB:
        raise Refused(
            f"GitHub gives the size of {repository.full_name} as {repository.size / MB:,.0f} MB, and the limit is "
            f"{limit:,} MB. The operator can raise `workspaces.repo_mb`."
        )

"""Paths that change what CI runs, who reviews, or what later workers are told."""

from collections.abc import Collection, Iterable

from rules.guides import is_guide

_FOLDERS = frozenset({".github", ".circleci", ".buildkite", ".agents", ".claude", ".signalbox"})
_FILES = frozenset(
    {
        "codeowners",
        "agents.md",
        "claude.md",
        "skill.md",
        "signalbox.toml",
        ".gitlab-ci.yml",
        "jenkinsfile",
        "azure-pipelines.yml",
    }
)


def protected_paths(paths: Iterable[str], also: Collection[str] = ()) -> list[str]:
    """The paths whose change needs approval even where a rule waives the change gate."""
    return [path for path in paths if path in also or is_guide(path) or _is_protected(path.lower().split("/"))]


def _is_protected(parts: list[str]) -> bool:
    return parts[0] in _FOLDERS or parts[-1] in _FILES

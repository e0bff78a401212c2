"""Which of a change's files are tests, and which decide how tests are run."""

import re
from collections.abc import Collection
from posixpath import basename

from adapters.git import Git
from worker.setup import git_trees
from worker.setup.detection.files import Files
from worker.setup.git_trees import Blobs
from worker.setup.lock_files import paths_named_in
from worker.setup.recipe import Recipe

_TEST = re.compile(
    r"""(^|/)(tests?|spec|testdata|e2e|__tests__|__mocks__|__snapshots__|__fixtures__)/
      | ^testing/
      | (^|/)(test[_-][^/]*|(tests?|conftest)\.(py|sh|[cm]?[jt]sx?))$
      | ([._-]tests?|\.spec|\.test-d)\.\w+$""",
    re.VERBOSE | re.IGNORECASE,
)
_RUNNER = re.compile(
    r"""(^|/)(conftest\.py|(site|user)customize\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|setup\.cfg|noxfile\.py
        | manage\.py|(GNU)?[Mm]akefile|[Jj]ustfile|turbo\.json|nx\.json|\.npmrc|\.mocharc[\w.]*|\.taprc|\.borp\.ya?ml
        | (jest|vite|vitest|ava|karma|playwright)\.([\w.-]+\.)?(config|conf|setup|workspace)\.\w+|setupTests\.\w+)$
      | ^(src/)?(_?pytest|unittest)(\.py$|/)
      | (^|/)(\.venv|node_modules|\.cargo)/
      | ^\.github/signalbox\.toml$""",
    re.VERBOSE,
)
_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava", "tap", "c8", "nyc", "workspaces")
_MANIFESTS = ("package.json", "pyproject.toml")


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


async def runner_edits(
    git: Git, recipe: Recipe, changed: Collection[str], old: tuple[str, Blobs], new: tuple[str, Blobs]
) -> list[str]:
    """`old` and `new` are trees, with their files. Most edits to a manifest have nothing to do with its tests."""
    manifests, named = [path for path in changed if basename(path) in _MANIFESTS], paths_named_in(recipe.check)
    before, after = [await git_trees.read_files(git, *each, manifests) for each in (old, new)]
    return [
        path
        for path in changed
        if _RUNNER.search(path) or path in named or _test_settings(before, path) != _test_settings(after, path)
    ]


def _test_settings(files: Files, path: str) -> list[object]:
    if basename(path) == "package.json":
        return [files.json(path).get(key) for key in _PACKAGE_KEYS]
    if basename(path) != "pyproject.toml":
        return []
    tool, project = (
        table if isinstance(table := files.toml(path).get(key), dict) else {} for key in ("tool", "project")
    )
    return [tool.get("pytest"), tool.get("coverage"), project.get("entry-points")]  # a plugin is an entry point

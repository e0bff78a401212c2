"""A real bare git repository that plays the remote."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

_ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath),
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    # A server keeps no reflog, and nothing here lives long enough to need upkeep.
    "GIT_CONFIG_PARAMETERS": "'core.logAllRefUpdates=false' 'maintenance.auto=false'",
    **{f"GIT_{role}_NAME": "maintainer" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "maintainer@example.com" for role in ("AUTHOR", "COMMITTER")},
}


def run_git(folder: Path, *args: str) -> str:
    done = subprocess.run(["git", *args], cwd=folder, env=_ENVIRONMENT, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


class BareRepository:
    def __init__(self, path: Path, files: Mapping[str, str]) -> None:
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")
        self.git("config", "receive.autogc", "false")
        with TemporaryDirectory() as folder:
            _write(Path(folder), files)
            self.git("--work-tree", folder, "add", "--all")
            self.git("--work-tree", folder, "commit", "--quiet", "--allow-empty", "--message", "Start the project")
        (path / "index").unlink(missing_ok=True)

    def git(self, *args: str) -> str:
        return run_git(self.path, *args)

    def head(self, branch: str) -> str | None:
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}") or None

    def commit(self, branch: str, files: Mapping[str, str], message: str) -> str:
        """Pushes a person's commit. A new branch starts from main."""
        with self.checkout(self.head(branch) or self.head("main")) as folder:
            _write(Path(folder), files)
            run_git(Path(folder), "add", "--all")
            return self._push(Path(folder), branch, message)

    def squash(self, head: str, base: str, message: str) -> str | None:
        """None on a conflict."""
        with self.checkout(self.head(base)) as folder:
            try:
                run_git(Path(folder), "merge", "--squash", head)
            except subprocess.CalledProcessError:
                return None
            return self._push(Path(folder), base, message)

    def checkout(self, commit: str | None) -> TemporaryDirectory[str]:
        folder = TemporaryDirectory()
        run_git(Path(folder.name), "clone", "--quiet", "--template=", str(self.path), ".")
        if commit:
            run_git(Path(folder.name), "checkout", "--quiet", commit)
        return folder

    def _push(self, folder: Path, branch: str, message: str) -> str:
        run_git(folder, "commit", "--quiet", "--allow-empty", "--message", message)
        run_git(folder, "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")
        return run_git(folder, "rev-parse", "HEAD")

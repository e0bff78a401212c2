"""The operator's working tree as a commit. Only objects are written: no file, index, stash or ref changes."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from adapters.text import one_line, printable
from signalbox.errors import Problem

_WHO = {"NAME": "Signalbox", "EMAIL": "signalbox@localhost"}
# The last would leave a file in .git for the throwaway index.
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false")
_SECRET = re.compile(
    r"(^|/)(\.env(\.(?!example|sample|template)[^/]+)?|\.envrc|\.netrc|\.npmrc|\.pypirc|id_(rsa|ecdsa|ed25519))$"
    r"|\.(env|pem|key|p12|pfx)$"
)


@dataclass(frozen=True)
class WorkingTree:
    root: Path
    head: str
    changed: list[str]  # staged or not
    untracked: list[str]
    left_out: list[str]  # untracked too, and named as secrets are

    @classmethod
    def read(cls, root: Path) -> "WorkingTree":
        if not (head := _git(root, "rev-parse", "--verify", "--quiet", "HEAD", tolerating=1)):
            raise Problem(f"{root} has no commit yet; commit something first")
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
        entries = [(each[:2], each[3:]) for each in _git(root, "status", *options).split("\0") if each]
        changed = [path for state, path in entries if state != "??"]
        # A name that ends in a slash is a repository of its own.
        untracked = [path for state, path in entries if state == "??" and not path.endswith("/")]
        secret = [path for path in untracked if _SECRET.search(path)]
        return cls(root, head, changed, [path for path in untracked if not _SECRET.search(path)], secret)

    @property
    def is_dirty(self) -> bool:
        return bool(self.changed or self.untracked)

    def commit(self, max_bytes: int) -> str:
        """The same files on the same HEAD give the same commit, which is HEAD itself if they do not differ."""
        self._require_fits(max_bytes)
        with TemporaryDirectory(prefix="signalbox-") as folder:
            index, own = Path(folder, "index"), self.root / _git(self.root, "rev-parse", "--git-path", "index")
            if own.exists():
                shutil.copy2(own, index)  # its date tells git which files to read again
            env = {"GIT_INDEX_FILE": str(index)}
            _git(self.root, "add", "--update", env=env)
            _git(self.root, "update-index", "--add", "-z", "--stdin", stdin="\0".join([*self.untracked, ""]), env=env)
            tree = _git(self.root, "write-tree", env=env)
        before, date = _git(self.root, "log", "-1", "--no-show-signature", "--format=%T %ct", self.head, "--").split()
        if tree == before:
            return self.head
        who = {**_WHO, "DATE": f"@{date} +0000"}
        env = {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in who.items()}
        return _git(self.root, "commit-tree", "--no-gpg-sign", tree, "-p", self.head, "-m", "Uncommitted work", env=env)

    def _require_fits(self, limit: int) -> None:
        files = {path: self.root / path for path in (*self.changed, *self.untracked)}
        sizes = {path: file.lstat().st_size for path, file in files.items() if file.is_file()}
        if sum(sizes.values()) > limit:
            largest = max(sizes, key=lambda path: sizes[path])
            raise Problem(
                f"your uncommitted files hold {sum(sizes.values()):,} bytes, and the limit (workspaces.change_mb) is "
                f"{limit:,}. The largest is {printable(largest)}; commit it, move it, or list it in .gitignore"
            )


def _git(root: Path, *args: str, stdin: str = "", env: dict[str, str] | None = None, tolerating: int = 0) -> str:
    """With the operator's own settings, unlike `adapters.git`: they say what is ignored, and how files are stored."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name}
    done = subprocess.run(
        ["git", "--no-optional-locks", *_SETTINGS, *args],
        cwd=root,
        env=own | (env or {}),
        input=os.fsencode(stdin),
        capture_output=True,
        check=False,
    )
    if done.returncode not in (0, tolerating):
        raise Problem(f"git {args[0]} failed in {root}: {one_line(done.stderr.decode(errors='replace'), 400)}")
    return os.fsdecode(done.stdout).removesuffix("\n")

"""Go and Rust, by their usual commands."""

import posixpath
import re
from dataclasses import dataclass, field

from worker.setup.detection import projects
from worker.setup.detection.files import Files
from worker.setup.detection.joining import listed, optional
from worker.setup.recipe import Recipe, Step

# Such a crate is built and tested by the project that it extends.
_EXTENSION = re.compile(r"^(\[dependencies\.)?(pyo3|napi)\b", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Toolchain:
    manifest: str
    lock_file: str
    image: str
    locked: str
    unlocked: str
    check: str
    nests: bool  # whether its commands leave out a project inside another
    env: dict[str, str] = field(default_factory=dict)

    def reads(self, path: str) -> bool:
        return posixpath.basename(path) == self.manifest and projects.may_be_project(posixpath.dirname(path))

    def detect(self, files: Files) -> Recipe | None:
        held = projects.holding(files, [self.manifest])
        held = [each for each in held if not _EXTENSION.search(files.text(posixpath.join(each, self.manifest)))]
        found = projects.within_limit(files, held if self.nests else projects.outermost(held))
        if not found:
            return None
        setup = [self._step(files, folder) for folder in found]
        if len(found) > 1:
            setup = [
                optional([step], f"The project in {folder or '.'}")[0]
                for folder, step in zip(found, setup, strict=True)
            ]
        origin = listed(posixpath.join(folder, self.manifest) for folder in found)
        return Recipe(
            image=self.image,
            setup=tuple(setup),
            env=self.env,
            check=tuple(projects.run_in(folder, self.check) for folder in found),
            origins=dict.fromkeys(("image", "setup", "env", "check"), origin),
        )

    def _step(self, files: Files, folder: str) -> Step:
        unlocked, lock = Step(projects.run_in(folder, self.unlocked)), posixpath.join(folder, self.lock_file)
        if lock not in files.paths:
            return unlocked
        note = f"{lock} is out of date or could not be used, so dependencies were fetched unlocked."
        return Step(projects.run_in(folder, self.locked), (unlocked,), note)


GO = Toolchain(
    "go.mod",
    "go.sum",
    image="golang:1-bookworm",
    locked="go mod download && go list -deps -test ./... > /dev/null",
    unlocked="go mod tidy",
    check="go test -v ./...",
    nests=True,
    env={"GOPATH": "$HOME/go"},  # the image's own is read-only
)
RUST = Toolchain(
    "Cargo.toml",
    "Cargo.lock",
    image="rust:1-bookworm",
    locked="cargo fetch --locked",
    unlocked="cargo fetch",
    check="cargo test --workspace --no-fail-fast --offline",
    nests=False,
    env={"CARGO_HOME": "$HOME/.cargo"},
)

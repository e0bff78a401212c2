"""What builds, tests and editors leave in a checkout. Nothing that a file tool wrote is litter."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from fnmatch import translate
from pathlib import Path, PurePosixPath

from worker import files
from worker.files import FileRefused

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
# Git itself is told of these, so that it never walks them.
LARGE_FOLDERS = (*CACHES, ".venv", "node_modules")


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns.split())))


_FOLDERS = _any_of(
    " ".join(LARGE_FOLDERS)
    + """
    *.egg-info *.dist-info .eggs .tox .nox .hypothesis .benchmarks htmlcov .ipynb_checkpoints .pytype .pyre
    __pypackages__ .cache .*[_-]cache .nyc_output .next .nuxt .svelte-kit .turbo .vite .angular .npm .pnpm-store
    playwright-report test-results .gradle .kotlin .bloop .bsp .metals CMakeFiles .deps .libs *.dSYM .build
    DerivedData TestResults .vs
    .dart_tool .stack-work dist-newstyle .elixir_ls zig-cache zig-out .terraform .yardoc .Rproj.user cover_db
    """
)
_FILES = _any_of(
    """
    *.py[co] .coverage .coverage.* *,cover coverage.xml coverage.json coverage.out cover.out coverage.lcov lcov.info
    *.coverprofile junit.xml nosetests.xml .testmondata* .dmypy.json *.prof *.profraw *.profdata *.gcda *.gcno *.gcov
    gmon.out *.o *.lo *.gch *.class *.beam *.hi *.rs.bk *.snap.new *.pending-snap *.tsbuildinfo .*[tl]cache
    .*.result.cache .php-cs-fixer.cache .rspec_status .byebug_history .Rhistory .RData Rplots.pdf
    *-debug.log* yarn-error.log hs_err_pid*.log erl_crash.dump nohup.out *.stackdump core core.[0-9]* vgcore.* *.core
    *.orig *.rej *.bak *~ .*.sw[op] .#* .DS_Store Thumbs.db
    """
)
_AT_THE_TOP = _any_of("*.log *.pid *.tmp dump.rdb db.sqlite3")
# Such a name is often a folder of sources too, so it counts only beside the build file that explains it.
_OUTPUTS = {
    "target": "Cargo.toml pom.xml build.sbt project.clj",
    "build": "build.gradle* setup.py pyproject.toml CMakeLists.txt meson.build package.json pubspec.yaml",
    "dist": "setup.py pyproject.toml package.json",
    "_build": "mix.exs dune-project rebar.config conf.py",
    "bin": "*.csproj *.fsproj *.vbproj",
    "obj": "*.csproj *.fsproj *.vbproj",
}
# By these, a tool says that a folder of any name is its own.
_SIGNS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "lcov-report", "coverage-final.json", ".resultset.json")
_PROGRAM = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # a compiled program or a core dump, on Linux and macOS
_BY_PRODUCT = re.compile(r"\.pyc$|\.egg-info/|(?:^|/)\.coverage$")


def is_by_product(path: str) -> bool:
    """Whether running the tests rewrites it, so that it is litter even where it was committed."""
    return _BY_PRODUCT.search(path) is not None


def is_a_tools_own(folder: Path, name: str) -> bool:
    return _FOLDERS.match(name) is not None or any(os.path.lexists(folder / sign) for sign in _SIGNS)


class LitterFinder:
    def __init__(self, root: Path, tracked_folders: Collection[str], left_by_checks: Collection[str] = ()) -> None:
        self._root = root
        self._folders = dict.fromkeys(tracked_folders, False)
        self._left_by_checks = left_by_checks

    def among(self, untracked: Iterable[str]) -> dict[str, str]:
        """For each path that is litter, itself or the folder that it lies in."""
        return {path: place for path in untracked if (place := self._place_of(path))}

    def _place_of(self, path: str) -> str | None:
        parts = PurePosixPath(path).parts
        for depth in range(1, len(parts) + path.endswith("/")):
            if self._is_folder(folder := "/".join(parts[:depth])):
                return f"{folder}/"
        if path.endswith("/"):
            return None
        is_named = (
            path in self._left_by_checks or _FILES.match(parts[-1]) or (len(parts) == 1 and _AT_THE_TOP.match(path))
        )
        return path if is_named or self._is_program(path) else None

    def _is_folder(self, path: str) -> bool:
        if path not in self._folders:
            folder = self._root / path
            build_files = _OUTPUTS.get(folder.name, "").split()
            self._folders[path] = is_a_tools_own(folder, folder.name) or any(
                any(folder.parent.glob(each)) for each in build_files
            )
        return self._folders[path]

    def _is_program(self, path: str) -> bool:
        with suppress(FileRefused):
            return not (self._root / path).is_symlink() and files.start_of(self._root, path, 4) in _PROGRAM
        return False

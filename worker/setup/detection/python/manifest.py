"""What a Python project declares about itself."""

import posixpath
import re
from dataclasses import dataclass, field
from fnmatch import fnmatch

from packaging.utils import canonicalize_name

from worker.setup.detection.files import Files, string, strings, table

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_SETUP_PY_EXTRA = re.compile(r"""["'](tests?|testing|dev)["']\s*(?::|\]\s*=)""")


@dataclass(frozen=True)
class Manifest:
    folder: str
    paths: tuple[str, ...]  # the files that it was read from
    name: str
    python: str  # the versions that it accepts
    is_package: bool  # or an application that only has dependencies
    has_dependencies: bool  # in pyproject.toml's standard table
    has_sources: bool  # paths, repositories or indexes for some of them
    extras: tuple[str, ...]
    groups: tuple[str, ...]  # in pyproject.toml's standard table
    default_groups: tuple[str, ...]
    # Those that only Poetry, PDM or Pipenv can read, with their packages. "main" is always installed.
    own_groups: dict[str, list[str]] = field(default_factory=dict)

    def path(self, name: str) -> str:
        return posixpath.join(self.folder, name)


def read(files: Files, folder: str) -> Manifest:
    paths = [posixpath.join(folder, name) for name in ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")]
    pyproject, setup_py, setup_cfg = files.toml(paths[0]), files.text(paths[1]), files.ini(paths[2])
    project, tool = table(pyproject, "project"), table(pyproject, "tool")
    poetry, uv = table(tool, "poetry"), table(tool, "uv")

    is_virtual = (
        uv.get("package") is False
        or poetry.get("package-mode") is False
        or table(tool, "pdm").get("distribution") is False
        or (
            posixpath.join(folder, "uv.lock") in files.paths
            and not ("build-system" in pyproject or setup_py or uv.get("package"))
        )
    )
    is_described = bool(project or poetry or "setup(" in setup_py or "name" in table(setup_cfg, "metadata"))
    extras = [*table(project, "optional-dependencies"), *table(poetry, "extras")]
    extras += [*table(setup_cfg, "options.extras_require")]
    extras += [*table(tool, "setuptools", "dynamic", "optional-dependencies"), *_SETUP_PY_EXTRA.findall(setup_py)]
    groups = [*table(pyproject, "dependency-groups")]
    own_groups = _own_groups(files, paths[0], paths[3])
    if poetry or posixpath.join(folder, "poetry.lock") in files.paths:
        defaults = [each for each in (*groups, *own_groups) if not table(poetry, "group", each).get("optional")]
    else:
        defaults = strings(uv.get("default-groups", "dev"))
    if uv.get("dev-dependencies"):
        groups.append("dev")
    return Manifest(
        folder,
        paths=tuple(path for path in paths if path in files.paths),
        name=canonicalize_name(
            string(project.get("name") or poetry.get("name") or table(setup_cfg, "metadata").get("name"))
        ),
        python=string(project.get("requires-python"))
        or _from_poetry(string(table(poetry, "dependencies").get("python")))
        or string(table(setup_cfg, "options").get("python_requires")),
        is_package=is_described and not is_virtual,
        has_dependencies="dependencies" in (*project, *strings(project.get("dynamic"))),
        has_sources=bool(uv.get("sources") or uv.get("index")),
        extras=_names(extras),
        groups=_names(groups),
        default_groups=_names(groups if defaults == ["all"] else defaults),
        own_groups=own_groups,
    )


def members(files: Files, folder: str) -> list[str]:
    """The other folders of a uv workspace."""
    workspace = table(files.toml(posixpath.join(folder, "pyproject.toml")), "tool", "uv", "workspace")

    def is_listed(member: str, key: str) -> bool:
        patterns = (posixpath.normpath(posixpath.join(folder, each)) for each in strings(workspace.get(key)))
        return any(
            fnmatch(member, each) and ("**" in each or each.count("/") == member.count("/")) for each in patterns
        )

    found = (member for member, name in map(posixpath.split, files.paths) if name == "pyproject.toml")
    return sorted(
        each for each in found if each != folder and is_listed(each, "members") and not is_listed(each, "exclude")
    )


def package_name(requirement: str) -> str:
    """Empty for a path, a URL or an option."""
    found = re.fullmatch(rf"({_NAME.pattern}(?:\[[\w, .-]*\])?)\s*(?:[<>=!~;(].*)?", requirement.strip())
    return found[1] if found and not found[1].endswith((".whl", ".gz", ".txt")) else ""


def _own_groups(files: Files, pyproject: str, pipfile: str) -> dict[str, list[str]]:
    poetry, pdm = table(files.toml(pyproject), "tool", "poetry"), table(files.toml(pyproject), "tool", "pdm")
    tables = [("main", table(poetry, "dependencies")), ("dev", table(poetry, "dev-dependencies"))]
    tables += [(name, table(group, "dependencies")) for name, group in table(poetry, "group").items()]
    tables += [("main", table(files.toml(pipfile), "packages")), ("dev", table(files.toml(pipfile), "dev-packages"))]
    groups = {name: strings(listed) for name, listed in table(pdm, "dev-dependencies").items()}
    for name, packages in tables:
        for package, details in packages.items():
            if package != "python" and not {"git", "path", "url", "file", "source", "optional"} & table(details).keys():
                groups.setdefault(name, []).append(package)
    return {name: list(filter(package_name, listed)) for name, listed in groups.items() if _NAME.fullmatch(name)}


def _from_poetry(versions: str) -> str:
    if found := re.fullmatch(r"\^\s*([\d.]+)", versions):
        return f">={found[1]}"
    if found := re.fullmatch(r"~?(\d+\.\d+)(\.[\d*]+)?", versions):
        return f"=={found[1]}.*"
    return versions if re.fullmatch(r"([<>=!~]=? ?[\d.*]+(, ?|$))+", versions) else ""


def _names(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(_NAME.fullmatch, names)))

"""Turns the settings of tox, nox, Hatch, PDM and Poe into the shell commands that they stand for.

Those tools make their own environments from the network, so a check cannot call them.
"""

import ast
import posixpath
import re
import shlex
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from worker.setup.detection import shell
from worker.setup.detection.files import Files, items, string, strings, table
from worker.setup.detection.python.manifest import package_name
from worker.setup.detection.shell import Command

# A word in the name of a job, an environment, a group or an extra that the ordinary tests do not need.
OTHER_PURPOSE = re.compile(
    r"(?<![a-z])(docs?|doctests?|documentation|lint\w*|style|format|fmt|mypy|pyright|typing|types?|type-?check\w*|flake8"
    r"|pre-commit|release|publish|deploy|bench\w*|codspeed|fuzz\w*|integration|e2e|functional|downstream|nightly|examples?"
    r"|min|minimum|minimal|mindeps|lowest|oldest|upstream|pypy\d*|graalpy\d*|py2\d*|windows|win|win32|macos|darwin|gpu|cuda"
    r"|pyodide|emscripten|random|stress)(?![a-z])",
    re.IGNORECASE,
)
# A Python before 3.10, or a server that the sandbox lacks.
_UNUSUAL_FACTOR = re.compile(r"(py3|\b3\.)\d\b|postg|psycopg|mysql|mariadb|oracle|selenium")
_HUGE = re.compile(r"torch|tensorflow|keras|jax|pyspark")
_CONDITION = re.compile(r"([\w{}!,. -]+):\s+(.*)")

Task = list[Command]


def of_every_tool(files: Files, folder: str) -> list[Task]:
    """Each environment, session or script that may run the ordinary tests."""
    return [task for tool in (_tox_ini, _tox_toml, _nox, _hatch, _scripts) for task in tool(files, folder)]


def _tox_ini(files: Files, folder: str) -> Iterator[Task]:
    path = posixpath.join(folder, "tox.ini")
    if path not in files.paths:
        path = posixpath.join(folder, "setup.cfg")
    sections = files.ini(path)
    if legacy := string(
        table(files.toml(posixpath.join(folder, "pyproject.toml")), "tool", "tox").get("legacy_tox_ini")
    ):
        path = posixpath.join(folder, "pyproject.toml")
        sections = files.ini_within(path, legacy)

    def referenced(found: re.Match[str]) -> str:
        return sections.get(found[1], {}).get(found[2], "")

    for name, section in sections.items():
        if name.partition(":")[0] == "testenv" and not OTHER_PURPOSE.search(re.sub(r"\{.*?\}", "", name)):
            merged = table(sections, "testenv") | section
            lines = {key: _tox_lines(re.sub(r"\{\[(.+?)\](\w+)\}", referenced, merged[key]), key) for key in merged}
            assigned = (line.partition("=") for line in lines.get("setenv", lines.get("set_env", [])))
            env = {key.strip(): value.strip() for key, _, value in assigned}
            yield _tox_task(
                lines | {"changedir": lines.get("change_dir", lines.get("changedir", []))}, env, folder, path
            )


def _tox_lines(value: str, key: str) -> list[str]:
    """Keeps the lines for any ordinary factor, but not their versions, which would contradict each other."""
    lines = []
    for line in map(str.strip, _substituted(value.replace("\\\n", " ")).splitlines()):
        if not (conditional := _CONDITION.fullmatch(line := re.sub(r"(^|\s)#.*", "", line))):
            lines.append(line)
        elif not key.startswith("set") and any(map(_is_ordinary, conditional[1].split(","))):
            kept = (key == "deps" and package_name(conditional[2])) or conditional[2]
            lines.append("" if _HUGE.match(kept) else kept)
    return list(filter(None, lines))


def _is_ordinary(factors: str) -> bool:
    required = re.sub(r"![\w.]+", "", factors)
    return not OTHER_PURPOSE.search(required) and not _UNUSUAL_FACTOR.search(required)


def _tox_toml(files: Files, folder: str) -> Iterator[Task]:
    path = posixpath.join(folder, "tox.toml")
    if not (settings := files.toml(path)):
        settings = table(files.toml(path := posixpath.join(folder, "pyproject.toml")), "tool", "tox")
    for name, section in {"": {}, **table(settings, "env")}.items():
        if settings and not OTHER_PURPOSE.search(name):
            merged = table(settings, "env_run_base") | table(section)
            lines = {key: [_substituted(each) for each in strings(value)] for key, value in merged.items()}
            lines["commands"] = [_substituted(shlex.join(_tox_words(each))) for each in items(merged.get("commands"))]
            lines["changedir"] = lines.get("change_dir", [])
            env = {key: _substituted(value) for key, value in table(merged, "set_env").items() if string(value)}
            yield _tox_task(lines, env, folder, path)


def _tox_words(command: object) -> list[str]:
    return [word for each in items(command) for word in strings(table(each).get("default", each))]


def _tox_task(lines: Mapping[str, list[str]], env: Mapping[str, str], folder: str, path: str) -> Task:
    def listed(*keys: str) -> list[str]:
        return [name for key in keys for line in lines.get(key, []) for name in re.findall(r"[\w.-]+", line)]

    top = posixpath.join("$PWD", folder).rstrip("/")
    script = [_install(lines.get("deps", []), listed("extras"), listed("dependency_groups", "groups"))]
    script += [f"cd {each}" for each in lines["changedir"][:1]]
    script += [line.removeprefix("- ") for key in ("commands_pre", "commands") for line in lines.get(key, [])]
    env = {name: value.replace("$PWD", top) for name, value in env.items()}
    return list(shell.split("\n".join(script).replace("$PWD", top), folder, env, path))


def _substituted(text: str) -> str:
    text = re.sub(r"\{(toxinidir|tox_root|root)\}", "$PWD", text).replace("{/}", "/").replace("{:}", ":")
    text = re.sub(r"\{env_?python\}", "python", text)
    text = re.sub(r"\{env_?bin_?dir\}/", "", text)
    return re.sub(r"\{(?:posargs|args|env:\w+)(?::([^{}]*))?\}", lambda found: found[1] or "", text).replace("[]", "")


def _install(requirements: list[str], extras: list[str], groups: list[str]) -> str:
    words = [word for each in requirements for word in (each.split(None, 1) if each.startswith("-") else [each])]
    words += [f"--extra={each}" for each in extras] + [f"--group={each}" for each in groups]
    return shlex.join(["pip", "install", *words])


def _nox(files: Files, folder: str) -> Iterator[Task]:
    path = posixpath.join(folder, "noxfile.py")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(files.text(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # it may be right for a newer Python
        return
    for session in module.body:
        if isinstance(session, ast.FunctionDef) and "test" in session.name and not OTHER_PURPOSE.search(session.name):
            script = []
            for call in ast.walk(session):
                if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
                    words = [each.value if isinstance(each, ast.Constant) else None for each in call.args]
                    line = shlex.join(string(word) or "${UNKNOWN}" for word in words)
                    if call.func.attr in ("install", "run", "run_install", "run_always"):
                        script.append(f"pip install {line}" if call.func.attr == "install" else line)
            yield list(shell.split("\n".join(script), folder, {}, path))


def _hatch(files: Files, folder: str) -> Iterator[Task]:
    path = posixpath.join(folder, "hatch.toml")
    if not (environments := table(files.toml(path), "envs")):
        environments = table(files.toml(path := posixpath.join(folder, "pyproject.toml")), "tool", "hatch", "envs")
    for name in sorted(environments, key=lambda name: "test" not in name):
        if not OTHER_PURPOSE.search(name):
            settings = table(environments, "" if name == "hatch-test" else "default") | table(environments, name)
            requirements = strings(settings.get("dependencies")) + strings(settings.get("extra-dependencies"))
            scripts = table(settings, "scripts")
            lines = _test_scripts(scripts, strings) or strings(scripts.get("run"))
            if name == "hatch-test":  # Hatch supplies this one's command, and these plugins
                lines = [*lines, "pytest"]
                requirements += ["pytest-mock", "pytest-rerunfailures", "pytest-xdist"]
            install = _install(
                requirements, strings(settings.get("features")), strings(settings.get("dependency-groups"))
            )
            env = {key: _substituted(value) for key, value in table(settings, "env-vars").items() if string(value)}
            yield list(shell.split(_substituted("\n".join([install, *lines])), folder, env, path))


def _scripts(files: Files, folder: str) -> Iterator[Task]:
    def lines(script: object) -> list[str]:
        command = table(script).get("cmd") or table(script).get("shell") or script
        return [command] if isinstance(command, str) else [shlex.join(strings(command))]

    tool = table(files.toml(path := posixpath.join(folder, "pyproject.toml")), "tool")
    for scripts in (table(tool, "pdm", "scripts"), table(tool, "poe", "tasks"), table(tool, "taskipy", "tasks")):
        yield list(shell.split(_substituted("\n".join(_test_scripts(scripts, lines))), folder, {}, path))


def _test_scripts(scripts: dict[str, Any], lines: Callable[[object], list[str]]) -> list[str]:
    names = (name for name in sorted(scripts, key=len) if "test" in name and not OTHER_PURPOSE.search(name))
    return [line for name in names for line in lines(scripts[name])]

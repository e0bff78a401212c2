"""Installs the package managers, and the Node version, that a recipe needs and its sandbox lacks."""

import os
import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path

from worker import files
from worker.setup.recipe import Step

_FOR_PNPM = {
    # Or pnpm would insist on the version in package.json, which may be the one that the registry lacks.
    "COREPACK_ENABLE_STRICT": "0",
    "pnpm_config_pm_on_fail": "ignore",
    # Or pnpm would take a ticket's copy of node_modules for stale, and install again with no network.
    "pnpm_config_verify_deps_before_run": "false",
}

_SCRIPTS = {"install-tool": "bin", "with-available-packages": "bin", "download.py": "lib", "node-tools.js": "lib"}
_TOOLS = ("node", "npm", "pnpm", "yarn", "bun", "uv", "poetry", "pdm", "hatch", "tox", "pipenv")  # in install order
_COMES_WITH = {"npx": "npm", "pnpx": "pnpm", "bunx": "bun", "uvx": "uv"}
_LTS_NAMES = ("argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod")
_NODE_NAMES = {
    **{f"lts/{name}": str(4 + 2 * index) for index, name in enumerate((*_LTS_NAMES, "krypton", "lithium"))},
    **dict.fromkeys(("node", "current", "stable"), "latest"),
    "lts": "lts/*",
}
# Words after which the next one is still the program.
_BEFORE_PROGRAM = re.compile(r"\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|elif|do|while|env|exec|time|timeout|xvfb-run")


def named_in(commands: Iterable[str]) -> tuple[str, ...]:
    """The tools that these shell commands call, less those that the commands install for themselves."""
    called, installed = [], set()
    for command in commands:
        for part in re.split(r"[;&|()`\n]", re.sub(r"'[^']*'|\"[^\"]*\"", _as_one_word, command)):
            words = part.split()
            program = next((word for word in words if not _BEFORE_PROGRAM.fullmatch(word)), "")
            called.append(_COMES_WITH.get(program, program))
            if "install" in words and {"pip", "pip3", "pipx", "tool"} & set(words):
                installed |= {re.split(r"[^\w.-]", word)[0] for word in words[words.index("install") :]} - {program}
    return tuple(name for name in dict.fromkeys(called) if name in _TOOLS and name not in installed)


def env(tools: Collection[str]) -> dict[str, str]:
    has_pnpm = any(tool.partition("@")[0] == "pnpm" for tool in tools)
    return {"PATH": "$HOME/.tools/bin:$PATH", **(_FOR_PNPM if has_pnpm else {})} if tools else {}


def steps(tools: Iterable[str]) -> tuple[Step, ...]:
    """The first version that is given for a tool counts."""
    versions: dict[str, str] = {}
    for tool in tools:
        name, _, version = tool.partition("@")
        # After a plus sign, `packageManager` has a checksum.
        versions[name] = versions.get(name) or version.partition("+")[0].strip().removeprefix("v")
    if node := versions.get("node", "").lower():
        versions["node"] = _NODE_NAMES.get(node, node)
    order = [name for name in _TOOLS if name in versions] + [name for name in versions if name not in _TOOLS]
    return tuple(_step(name, versions[name]) for name in order)


def prepare(home: Path) -> None:
    """Writes what `steps` run into a new home folder."""
    for name, folder in _SCRIPTS.items():
        script = Path(__file__).with_name("scripts") / name
        files.write(home, f".tools/{folder}/{name}", script.read_bytes(), executable=True)


def has_node(home: Path) -> bool:
    """Whether one of `steps` found Node in the sandbox, or installed it."""
    return os.path.lexists(home / ".tools/has-node")


def _step(name: str, version: str) -> Step:
    """It never ends a set-up, whose own commands may get the tool in some other way, or do without."""
    fix = "Let set-up read a registry that has it, or choose an image that has it."
    step = Step(_command(name), (Step("true"),), f"{name} could not be installed. {fix}")
    if not version:
        return step
    if re.fullmatch(r"\d+\.\d+(\.\d+(-[\w.]+)?)?", version):
        step = Step(f"{_command(name, version)} --nearest", (step,), f"No {name} near {version} could be installed.")
        note = f"{name} {version} could not be installed, so set-up took the nearest version that it could."
    else:
        note = f"{name} {version} could not be installed, so set-up went on with any version that it had or could get."
    return Step(_command(name, version), (step,), note)


def _command(name: str, version: str = "") -> str:
    return f"install-tool {shlex.quote(f'{name}@{version}' if version else name)}"


def _as_one_word(quoted: re.Match[str]) -> str:
    return re.sub(r"[\s;&|()`]", "_", quoted[0][1:-1])

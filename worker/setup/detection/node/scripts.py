"""Follows package.json scripts, through other scripts and other packages, to the commands that they run."""

import posixpath
import re
import shlex
from dataclasses import dataclass, replace

from worker.setup.detection.node.commands import (
    MANAGERS,
    UNWANTED_NAME,
    Kind,
    kind_of,
    simple_commands,
    split,
    words_of,
)
from worker.setup.detection.node.managers import Manager
from worker.setup.detection.node.packages import Package, matches


@dataclass(frozen=True)
class Command:
    package: Package  # it runs in this one's folder
    text: str
    kind: Kind
    is_script: bool = False  # the package manager runs it, and so puts the dependencies' programs on PATH


_BUILD_NAME = re.compile(
    r"(build|compile|bundle|transpile|generate|codegen|clean)(?![a-z])(?!.*(docs?|site|demo|example|storybook|watch|check))"
)
# Watch modes, and programs that rewrite TAP for people and so hide both the tests and the exit code.
_LEFT_OUT = re.compile(
    r" --watch(All)?(=true)?(?= |$)|(?<=vitest) (watch|dev)\b| \| (tap-[\w-]+|faucet)( [\w-]+)*(?= &&|$)"
)
ON_INSTALL = ("postinstall", "prepublish", "prepare")
_STATEFUL = ("cd", "export", "set", "unset", ".", "source")
_SEQUENCERS = {"npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently"}
_TASK_RUNNERS = {"turbo", "lerna", "nx", "wsrun"}
_ALL_MEMBERS = {"-r", "--recursive", "recursive", "-ws", "--workspaces", "workspaces"}
_SELECTING = {"--filter", "-F", "--scope", "--workspace", "workspace", "--include", "--projects"}
_MOVING = {"--prefix", "--cwd", "--dir", "-C"}
_SETTING = re.compile(r"""(?:cross-env |env )?((?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"\\])* +)++)([^\s#].*)""")
_MAX_SCRIPTS = 5000  # read for one project: scripts that call each other can multiply
_MAX_NESTING = 12
_MAX_CHARS = 3000  # of a script that is taken apart


class Scripts:
    """Of one project, and the members of its workspace."""

    def __init__(self, root: Package, manager: Manager) -> None:
        self._root = root
        self._manager = manager
        self._running: list[tuple[str, str]] = []
        self._count = 0

    def call(self, package: Package, name: str, kind: Kind) -> Command:
        return Command(package, f"{self._manager.name} run {shlex.quote(name)}", kind, is_script=True)

    def script(self, package: Package, name: str) -> list[Command]:
        """What `npm run NAME` runs. A script that runs one command stays a call to that script."""
        self._count += name in package.scripts
        is_too_deep = len(self._running) > _MAX_NESTING or self._count > _MAX_SCRIPTS
        if name not in package.scripts or (package.folder, name) in self._running or is_too_deep:
            return []
        is_build = _BUILD_NAME.match(name)
        if not name.startswith("build") and not is_build and UNWANTED_NAME.search(name.lower()):
            return [self.call(package, name, Kind.UNWANTED)]
        self._running.append((package.folder, name))
        texts = [f"pre{name}", name, f"post{name}"] if self._manager.runs_hooks else [name]
        found = [each for text in texts for each in self.shell(package, package.scripts.get(text, ""))]
        self._running.pop()
        is_here = any(each.package is package and each.kind is not Kind.UNWANTED for each in found)
        if is_build and is_here:
            return [self.call(package, name, Kind.BUILD)]
        is_alias = name in ON_INSTALL and all(each.is_script for each in found)  # so that a build is not run twice
        if is_alias or not found or any(each.package is not package for each in found):
            return found
        if "$npm_" in package.scripts[name]:  # only the package manager sets these variables
            return [self.call(package, name, _strongest(found))]
        if len(found) == 1 and not _LEFT_OUT.search(package.scripts[name]):
            return [self.call(package, name, found[0].kind)]
        return found

    def shell(self, package: Package, text: str) -> list[Command]:
        if len(text) > _MAX_CHARS:
            return [Command(package, text, Kind.UNKNOWN)]
        found: list[Command] = []
        state = ""  # what later commands inherit
        for part in split(_LEFT_OUT.sub("", text)):
            words = words_of(part)
            if words[:1] == ["cd"] and (moved := self._package_at(package, words[-1])):
                package = moved
            elif words[:1] == ["cd"] and package.has(posixpath.normpath(f"{words[-1]}/package.json")):
                break  # another project, with a recipe of its own
            elif words and (words[0] in _STATEFUL or all("=" in word for word in words)):
                state += f"{part} && "
            elif words:
                commands = self._command(package, part)
                found += [
                    replace(each, text=state + each.text) if each.package is package else each for each in commands
                ]
        return found

    def in_members(self, names: list[str], patterns: list[str]) -> list[Command]:
        """These scripts of the members that the patterns select. Patterns that select none count as all."""
        members = self._root.members
        if all(each.startswith("!") for each in patterns):
            patterns = ["*", *patterns]
        chosen = [each for each in members if matches(patterns, each.name, self._root.relative(each.folder))] or members
        needed = list(chosen)
        for member in reversed(members):
            needed += [member] if any(each.uses(member) for each in needed) else []
        # An application's bundle is slow to make, and no test imports it.
        found = [
            self.call(member, name, Kind.BUILD)
            for name in filter(_BUILD_NAME.match, names)
            for member in members
            if member in needed and member.is_compiled and name in member.scripts
        ]
        others = [name for name in names if not _BUILD_NAME.match(name)]
        for member in chosen if others else ():
            found += with_a_test([each for name in others for each in self.script(member, name)], others[-1])
        return found

    def _command(self, package: Package, text: str) -> list[Command]:
        if not (words := words_of(text)):
            return []
        if (inner := simple_commands(text)) != [text]:
            commands = [each for part in inner for each in self._command(package, part)]
            return [Command(package, text, _strongest(commands))]
        if setting := _SETTING.fullmatch(text):
            found = self._command(package, setting[2])
            if len(found) != 1 or found[0].package is not package:
                return [replace(each, text=f"export {setting[1]}&& {each.text}") for each in found]
        if (delegated := self._delegated(package, words)) is not None:
            return delegated
        if names := _sequence(package, words):
            return [each for name in names for each in self.script(package, name)]
        name, is_plain = called(package, words)
        if name and is_plain:
            return self.script(package, name)
        # A call with arguments, or inside another program, cannot be taken apart.
        kind = _strongest(self.script(package, name)) if name else kind_of(text, package.dependencies)
        return [Command(package, text, kind)]

    def _delegated(self, package: Package, words: list[str]) -> list[Command] | None:
        """What a command runs in other packages. Each is run alone, since task runners stop early and replay caches."""
        words = [piece for word in words for piece in (word.split("=", 1) if word.startswith("-") else [word])]
        is_task_runner = bool(_TASK_RUNNERS.intersection(words))
        if not is_task_runner and not set(MANAGERS).intersection(words):
            return None
        words = words[: words.index("--")] if "--" in words and not is_task_runner else words
        selecting = _SELECTING | ({"-w"} if "npm" in words else {"-p"} if "nx" in words else set())
        patterns, rest = list[str](), list[str]()
        for at, (before, word) in enumerate(zip(["", *words], words, strict=False)):
            # After a script's name, only npm takes an option for its own.
            if before in _MOVING and ("npm" in words or not package.scripts.keys() & set(rest)):
                moved = self._package_at(package, word)
                others = words[: at - 1] + words[at + 1 :]
                return self._command(moved, shlex.join(others)) if moved else []
            if before in selecting:
                patterns += [word.replace("...", "").strip("^")]
            elif before in ("--exclude", "--ignore"):
                patterns += [f"!{word}"]
            else:
                rest += word.split(",")
        if not (is_task_runner or patterns or _ALL_MEMBERS.intersection(words)):
            return None
        names = [word for word in dict.fromkeys(rest) if any(word in each.scripts for each in self._root.members)]
        return self.in_members(names, patterns) if names else None

    def _package_at(self, package: Package, folder: str) -> Package | None:
        folder = posixpath.normpath(package.path(folder))
        return next((each for each in (self._root, *self._root.members) if (each.folder or ".") == folder), None)


def with_a_test(commands: list[Command], name: str) -> list[Command]:
    """In a script that is named for tests and calls no known runner, the unknown commands are the tests."""
    if not re.match(r"test|unit|spec", name) or any(each.kind is Kind.TEST for each in commands):
        return commands
    return [replace(each, kind=Kind.TEST) if each.kind is Kind.UNKNOWN else each for each in commands]


def called(package: Package, words: list[str]) -> tuple[str, bool]:
    """The script that a command calls, if any, and whether that is all that the command does."""
    words = [word for word in words if word not in ("-s", "--silent", "--if-present")]
    for at, word in enumerate(words):
        rest = words[at + 1 :]
        is_explicit = rest[:1] in (["run"], ["run-script"], ["--run"])
        if word in MANAGERS or (word == "node" and is_explicit) or (word == "run" and at == 0):
            name, *arguments = rest[is_explicit:] or [""]
            name = "test" if name == "t" else name
            is_built_in = not is_explicit and (name in ("install", "ci") or (word, name) == ("bun", "test"))
            return (name, at == 0 and not arguments) if name in package.scripts and not is_built_in else ("", False)
    return "", False


def calls_in(package: Package, text: str) -> list[str]:
    return [name for part in split(text) if (name := called(package, words_of(part))[0])]


def _strongest(commands: list[Command]) -> Kind:
    return next((kind for kind in Kind if any(each.kind is kind for each in commands)), Kind.UNKNOWN)


def _is_named(pattern: str, name: str) -> bool:
    return matches([pattern.replace(":", "/")], name.replace(":", "/"))


def _sequence(package: Package, words: list[str]) -> list[str]:
    """The scripts that npm-run-all and its like are given, or that pnpm is given a regular expression for."""
    if words[0] == "pnpm" and (prefix := re.fullmatch(r"/\^?([\w:-]+)[.*+$]*/", words[-1])):
        return [name for name in package.scripts if name.startswith(prefix[1])]
    if not _SEQUENCERS.intersection(words[:2]):
        return []
    patterns = [re.sub(r"^(npm|pnpm|yarn|bun)(:| run | )", "", word) for word in words[1:]]
    return [name for pattern in patterns for name in package.scripts if _is_named(pattern, name)]

"""Takes package.json scripts apart into the commands that they run, and tells what each one is for."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from itertools import groupby

from worker.building.detection.node_managers import Manager
from worker.building.detection.node_packages import Package, matches


class Kind(Enum):
    TEST = auto()
    BUILD = auto()
    UNKNOWN = auto()
    UNWANTED = auto()  # a linter or a type check, or what needs a browser, the network or a person


@dataclass(frozen=True)
class Command:
    package: Package  # it runs in this one's folder
    text: str
    kind: Kind
    is_script: bool = False  # the package manager runs it, and so puts the dependencies' programs on PATH


_PROGRAMS = {
    Kind.TEST: """jest vitest mocha _mocha ava tap tape uvu jasmine qunit borp lab bnt brittle nodeunit poku japa
        bun-test react-scripts-test craco-test vue-cli-service-test:unit ng-test vp-test""",
    Kind.BUILD: """tsc tsgo tsup tsdown tshy rollup rolldown esbuild webpack babel swc unbuild obuild microbundle
        bunchee pkgroll vite-build ncc zshy rimraf premove rm mkdir mkdirp cp del shx prisma-generate nuxt-prepare
        nuxi-prepare svelte-kit-sync""",
    Kind.UNWANTED: """eslint xo standard semistandard ts-standard prettier biome oxlint oxfmt dprint jshint jscs tslint
        stylelint markdownlint markdownlint-cli2 remark cspell knip publint attw tsd tstyche dtslint flow vue-tsc
        svelte-check type-coverage size-limit bundlesize depcheck madge lockfile-lint installed-check eclint aud
        playwright cypress karma wdio nightwatch testcafe protractor web-test-runner wtr airtap zuul testem
        playwright-test test-storybook start-server-and-test vitest-bench deno docker docker-compose codecov coveralls
        nyc-report c8-report nyc-check-coverage c8-check-coverage husky lefthook simple-git-hooks patch-package
        only-allow lerna-bootstrap echo date exit true false [ sleep""",
}
_KINDS = {program: kind for kind, programs in _PROGRAMS.items() for program in programs.split()}
_UNWANTED_NAME = re.compile(
    r"(?<![a-z])([a-z]*lint[a-z]*|format|fmt|prettier|style|types?|typings|type-?check|tsd|dts|flow|size|spell\w*|audit"
    r"|e2e|browsers?|karma|cypress|playwright|visual|storybook|perf\w*|bench\w*|deno|docs?|examples?|watch|update)(?![a-z])"
)
_BUILD_NAME = re.compile(
    r"(build|compile|bundle|transpile|generate|codegen|clean)(?![a-z])(?!.*(docs?|site|demo|example|storybook|watch|check))"
)
_UNWANTED_OPTION = re.compile(r"--noEmit\b|--browser\b(?![\w.]*=false)|--typecheck\.only|\b(npm|pnpm|yarn)\S* audit")
_WATCH = re.compile(r" --watch(All)?(=true)?(?= |$)|(?<=vitest) (watch|dev)\b")
ON_INSTALL = ("postinstall", "prepublish", "prepare")
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SEQUENCERS = {"npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently"}
_TASK_RUNNERS = {"turbo", "lerna", "nx", "wsrun"}
_ALL_MEMBERS = {"-r", "--recursive", "recursive", "-ws", "--workspaces", "workspaces"}
_SELECTING = {"--filter", "-F", "--scope", "--workspace", "workspace", "--include", "--projects"}
_MOVING = {"--prefix", "--cwd", "--dir", "-C"}
_TOKEN = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|>&|&>|[^\s;&|()])+|&&|\|\||.""", re.DOTALL)
_SETTING = re.compile(r"""(?:cross-env |env )?((?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"\\])* +)++)([^\s#].*)""")
_OPERATORS = {"&&", "||", ";", "|", "&", "\n", "(", ")"}
_OPENING, _CLOSING = {"if", "for", "while", "until", "case", "{"}, {"fi", "done", "esac", "}"}
_KEYWORDS = {*_OPENING, *_CLOSING, "then", "else", "elif", "do", "!"}
_MAX_SCRIPTS = 2000  # read for one project: scripts that call each other can multiply
_MAX_NESTING = 12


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
        self._count += 1
        is_too_deep = len(self._running) > _MAX_NESTING or self._count > _MAX_SCRIPTS
        if name not in package.scripts or (package.folder, name) in self._running or is_too_deep:
            return []
        is_build = _BUILD_NAME.match(name)
        if not name.startswith("build") and not is_build and _UNWANTED_NAME.search(name.lower()):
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
        if len(found) == 1 and not _WATCH.search(package.scripts[name]):
            return [self.call(package, name, found[0].kind)]
        return found

    def shell(self, package: Package, text: str) -> list[Command]:
        found: list[Command] = []
        state = ""  # what later commands inherit
        for part in _split(text):
            words = _words(part)
            if words[:1] == ["cd"] and (moved := self._package_at(package, words[-1])):
                package = moved
            elif words[:1] == ["cd"] and package.has(posixpath.normpath(f"{words[-1]}/package.json")):
                break  # another project, with a recipe of its own
            elif words and (
                words[0] in ("cd", "export", "set", "unset", ".", "source") or all("=" in w for w in words)
            ):
                state += f"{part} && "
            elif words:
                commands = self._command(package, part, words)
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

    def _command(self, package: Package, text: str, words: list[str]) -> list[Command]:
        if (inner := _inner(text)) != [text]:
            commands = [each for part in inner if _words(part) for each in self._command(package, part, _words(part))]
            return [Command(package, text, _strongest(commands))]
        if setting := _SETTING.fullmatch(text):
            found = self._command(package, setting[2], _words(setting[2]))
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
        kind = _strongest(self.script(package, name)) if name else _kind(package, text, words)
        return [Command(package, _WATCH.sub("", text), kind)]

    def _delegated(self, package: Package, words: list[str]) -> list[Command] | None:
        """What a command runs in other packages. Each is run alone, since task runners stop early and replay caches."""
        words = [piece for word in words for piece in (word.split("=", 1) if word.startswith("-") else [word])]
        is_task_runner = bool(_TASK_RUNNERS.intersection(words))
        if not is_task_runner and not set(_MANAGERS).intersection(words):
            return None
        words = words[: words.index("--")] if "--" in words and not is_task_runner else words
        selecting = _SELECTING | ({"-w"} if "npm" in words else {"-p"} if "nx" in words else set())
        patterns, rest = [], []
        for before, word in zip(["", *words], words, strict=False):
            # After a script's name, only npm takes an option for its own.
            if before in _MOVING and ("npm" in words or not package.scripts.keys() & set(rest)):
                moved = self._package_at(package, word)
                others = [each for each in words if each not in (before, word)]
                return self._command(moved, shlex.join(others), others) if moved else []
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
        if word in _MANAGERS or (word == "node" and is_explicit) or (word == "run" and at == 0):
            name, *arguments = rest[is_explicit:] or [""]
            name = "test" if name == "t" else name
            is_built_in = not is_explicit and (name in ("install", "ci") or (word, name) == ("bun", "test"))
            return (name, at == 0 and not arguments) if name in package.scripts and not is_built_in else ("", False)
    return "", False


def calls_in(package: Package, text: str) -> list[str]:
    return [name for part in _split(text) if (name := called(package, _words(part))[0])]


def _strongest(commands: list[Command]) -> Kind:
    return next((kind for kind in Kind if any(each.kind is kind for each in commands)), Kind.UNKNOWN)


def _sequence(package: Package, words: list[str]) -> list[str]:
    """The scripts that npm-run-all and its like are given, or that pnpm is given a regular expression for."""
    if words[0] == "pnpm" and (prefix := re.fullmatch(r"/\^?([\w:-]+)[.*+$]*/", words[-1])):
        return [name for name in package.scripts if name.startswith(prefix[1])]
    if not _SEQUENCERS.intersection(words[:2]):
        return []
    patterns = [re.sub(r"^(npm|pnpm|yarn|bun)(:| run | )", "", word) for word in words[1:]]
    return [name for pattern in patterns for name in package.scripts if fnmatchcase(name, pattern)]


def _kind(package: Package, text: str, words: list[str]) -> Kind:
    """The first known program counts. Those before it are wrappers, such as cross-env and nyc."""
    if _UNWANTED_OPTION.search(text) or ("e2e" in text and not re.search(r"ignore|exclude|!", text, re.IGNORECASE)):
        return Kind.UNWANTED
    if words[0] == "test":  # the shell's
        return Kind.UNWANTED
    if "--test" in words:
        return Kind.TEST
    programs = [re.sub(r".*node_modules/(\.bin/)?|/.*|@.*", "", word).lstrip("(") for word in words]
    for program, argument in zip(programs, [*words[1:], ""], strict=True):
        if (program, argument) == ("ng", "test") and "karma" in package.dependencies:
            return Kind.UNWANTED
        if kind := _KINDS.get(f"{program}-{argument}") or _KINDS.get(program):
            return kind
    if words[0] in _MANAGERS and (len(words) == 1 or words[1] in ("install", "i", "ci", "add")):
        return Kind.UNWANTED
    if _UNWANTED_NAME.search(text):
        return Kind.UNWANTED
    return Kind.BUILD if re.search(r"\b(build|compile)\b(?!/)", text) else Kind.UNKNOWN


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Each word, space and operator, and whether it is the shell's own."""
    starts_command = True
    for token in _TOKEN.findall(text.replace("\\\n", " ")):
        is_syntax = token in _OPERATORS or (starts_command and token in _KEYWORDS)
        starts_command = is_syntax or (starts_command and token.isspace())
        yield token, is_syntax


def _split(text: str) -> list[str]:
    """The commands that run one after another. A condition, a loop or a pipeline counts as one."""
    parts, depth = [""], 0
    for token, is_syntax in _tokens(text):
        if is_syntax and token in ("&", "case"):  # a server in the background, or brackets that do not pair
            return [text.strip()]
        depth += is_syntax and (token in (*_OPENING, "(")) - (token in (*_CLOSING, ")"))
        if depth == 0 and token in ("&&", ";", "\n"):
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _inner(command: str) -> list[str]:
    """The simple commands in a condition, a loop or a pipeline."""
    stretches = groupby(_tokens(command), lambda token: token[1])
    return ["".join(token for token, _ in stretch).strip() for is_syntax, stretch in stretches if not is_syntax]


def _words(command: str) -> list[str]:
    try:
        return [] if command.startswith("#") else shlex.split(command)
    except ValueError:  # an unclosed quote, which the shell will report
        return command.split()

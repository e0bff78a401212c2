"""Splits a line of shell into its commands, each as it was written, and tells what a Node command is for."""

import re
import shlex
from collections.abc import Collection, Iterator
from enum import Enum, auto
from itertools import groupby


class Kind(Enum):
    TEST = auto()
    BUILD = auto()
    UNKNOWN = auto()
    UNWANTED = auto()  # a linter or a type check, or what needs a browser, the network or a person


MANAGERS = ("npm", "pnpm", "yarn", "bun")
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
UNWANTED_NAME = re.compile(
    r"(?<![a-z])([a-z]*lint[a-z]*|format|fmt|prettier|style|types?|typings|type-?check|tsd|dts|flow|size|spell\w*|audit"
    r"|e2e|browsers?|karma|cypress|playwright|visual|storybook|perf\w*|bench\w*|deno|docs?|examples?|watch|update)(?![a-z])"
)
_UNWANTED_OPTION = re.compile(r"--noEmit\b|--browser\b(?![\w.]*=false)|--typecheck\.only|\b(npm|pnpm|yarn)\S* audit")
_TOKEN = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|>&|&>|[^\s;&|()])+|&&|\|\||.""", re.DOTALL)
_OPERATORS = {"&&", "||", ";", "|", "&", "\n", "(", ")"}
_OPENING, _CLOSING = {"if", "for", "while", "until", "case", "{"}, {"fi", "done", "esac", "}"}
_KEYWORDS = {*_OPENING, *_CLOSING, "then", "else", "elif", "do", "!"}


def kind_of(text: str, dependencies: Collection[str]) -> Kind:
    """Of one simple command."""
    words = words_of(text)
    is_e2e = "e2e" in text and not re.search(r"unit|ignore|exclude|!", text, re.IGNORECASE)
    is_install = words[0] in MANAGERS and (len(words) == 1 or words[1] in ("install", "i", "ci", "add"))
    is_karma = words[:2] == ["ng", "test"] and "karma" in dependencies
    if is_e2e or is_install or is_karma or words[0] == "test" or _UNWANTED_OPTION.search(text):
        return Kind.UNWANTED
    programs = [re.sub(r".*node_modules/(\.bin/)?|/.*|@.*", "", word) for word in words]
    pairs = zip(programs, [*words[1:], ""], strict=True)
    kinds = [_KINDS.get(f"{program}-{argument}") or _KINDS.get(program) for program, argument in pairs]
    if kinds[0]:
        return kinds[0]
    # The first word is a wrapper, such as cross-env or nyc, and what follows an option may be that option's value.
    known = [kind for before, kind in zip(words, kinds[1:], strict=False) if kind and not before.startswith("-")]
    if "--test" in words or (Kind.TEST in kinds and not known):
        return Kind.TEST
    if known:
        return known[0]
    if UNWANTED_NAME.search(text):
        return Kind.UNWANTED
    return Kind.BUILD if re.search(r"\b(build|compile)\b(?!/)", text) else Kind.UNKNOWN


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Each word, space and operator, and whether it is the shell's own."""
    starts_command = True
    for token in _TOKEN.findall(text.replace("\\\n", " ")):
        is_syntax = token in _OPERATORS or (starts_command and token in _KEYWORDS)
        starts_command = is_syntax or (starts_command and token.isspace())
        yield token, is_syntax


def split(text: str) -> list[str]:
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


def simple_commands(command: str) -> list[str]:
    """The simple commands in a condition, a loop or a pipeline."""
    stretches = groupby(_tokens(command), lambda token: token[1])
    return ["".join(token for token, _ in stretch).strip() for is_syntax, stretch in stretches if not is_syntax]


def words_of(command: str) -> list[str]:
    try:
        return [] if command.startswith("#") else shlex.split(command)
    except ValueError:  # an unclosed quote, which the shell will report
        return command.split()

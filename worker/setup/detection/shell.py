"""Reads the commands out of shell text, following the scripts and Makefile targets that it calls."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from worker.setup.detection.files import Files

MAKEFILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_SCRIPT = re.compile(r"([^/]+/){0,3}[^/]+\.sh|([^/]+/)?(scripts?|bin|\.?ci)/[^/.]+")
_MAX_FOLLOWED = 30  # scripts and targets, for one text
_MAX_LINE = 10_000
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_PREAMBLE = {"then", "else", "do", "if", "!", "{", "exec", "time", "env", "export", "xvfb-run"}


@dataclass(frozen=True)
class Command:
    """What only a running shell could work out stays in its words, with a `$`."""

    words: tuple[str, ...]
    folder: str
    env: Mapping[str, str]
    origin: str  # the file that holds it

    @property
    def program(self) -> str:
        return re.sub(r"^\$[{(]\w+[)}](?=.)", "", self.words[0]).rpartition("/")[2]

    def path(self, word: str) -> str:
        """From the top of the repository."""
        path = posixpath.normpath(word.removeprefix("$PWD/") if "$PWD/" in word else posixpath.join(self.folder, word))
        return "" if path == "." else path


def reads(path: str) -> bool:
    is_makefile = any(posixpath.basename(path) in names for names in MAKEFILES.values())
    return _SCRIPT.fullmatch(path) is not None or (is_makefile and path.count("/") <= 3)


def split(text: str, folder: str, env: Mapping[str, str], origin: str) -> Iterator[Command]:
    """Every command, whatever condition or loop it stands in."""
    exported, known = dict(env), dict(env)
    text = re.sub(r"\$\{\{.*?\}\}|\$\([^()]*\)|`[^`]*`", "${UNKNOWN}", text.replace("\\\n", " "))
    for line in text.splitlines():
        for words in _simple_commands(line[:_MAX_LINE]):
            words = [_VARIABLE.sub(lambda name: known.get(name[1] or name[2], name[0]), word) for word in words]
            is_export, own = words[0] == "export", dict[str, str]()
            while words and ((assignment := _ASSIGNMENT.fullmatch(words[0])) or words[0] in _PREAMBLE):
                own |= {assignment[1]: assignment[2][:_MAX_LINE]} if assignment else {}
                del words[0]
            if not words or not words[0]:
                known.update(own)
                exported |= own if is_export else {}
            elif words[0] != "cd":
                yield Command(tuple(words), folder, exported | own, origin)
            elif len(words) == 2 and "$" not in words[1].removeprefix("$PWD/"):
                folder = Command((), folder, {}, origin).path(words[1])


def follow(files: Files, command: Command, seen: set[tuple[str, str]]) -> list[Command]:
    """The commands of the script or targets that this one runs. `seen` ends cycles."""
    words = command.words
    if command.program in MAKEFILES:
        folder = command.path(words[words.index("-C") + 1]) if "-C" in words[:-1] else command.folder
        path = makefile(files, folder, command.program)
        rules, wanted, lines = targets(files.text(path)), list(words[1:]), list[str]()
        while wanted:
            if (name := wanted.pop(0)) in rules and _is_new(seen, path, name):
                needed, body = rules[name]
                wanted, lines = [*needed, *wanted], [*body, *lines]
        return [each for line in lines for each in split(line, folder, command.env, path)]
    arguments = [word for word in words[1:] if not word.startswith("-")]
    path = command.path(arguments[0] if command.program in ("sh", "bash", "source", ".") and arguments else words[0])
    if _SCRIPT.fullmatch(path) and _is_new(seen, path, ""):
        return list(split(files.text(path), command.folder, command.env, path))
    return []


def makefile(files: Files, folder: str, program: str = "make") -> str:
    return next((path for name in MAKEFILES[program] if (path := posixpath.join(folder, name)) in files.paths), "")


def targets(text: str) -> dict[str, tuple[list[str], list[str]]]:
    """Each target's prerequisites and lines, with plain variables filled in."""
    text = text.replace("\\\n", " ")
    known = {"MAKE": "make", "CURDIR": "$PWD"}

    def filled(line: str) -> str:
        return re.sub(r"\$[({](\w+)[)}]", lambda name: known.get(name[1], f"${{{name[1]}}}"), line)[:_MAX_LINE]

    for name, value in re.findall(r"^(?:export +)?(\w+) *[:?]?= *(.*)", text, re.MULTILINE):
        known[name] = filled(value)
    rules: dict[str, tuple[list[str], list[str]]] = {}
    for name, needed, body in re.findall(r"^@?([\w.-]+)[^:=\n]*:(?!=)(.*)((?:\n(?:[ \t].*|$))*)", text, re.MULTILINE):
        rule = rules.setdefault(name, ([], []))
        rule[0].extend(needed.partition("#")[0].split())
        rule[1].extend(filled(line.strip().lstrip("@-+")) for line in body.splitlines() if line.strip())
    return rules


def _is_new(seen: set[tuple[str, str]], path: str, target: str) -> bool:
    is_new = (path, target) not in seen and len(seen) < _MAX_FOLLOWED
    seen |= {(path, target)} if is_new else set()
    return is_new


def _simple_commands(line: str) -> list[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();|&")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip("();|&"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:  # a quotation that goes on in the next line
        return []
    cut = (
        words[: next((at for at, word in enumerate(words) if re.match(r"\d?[<>]", word)), None)] for words in commands
    )
    return list(filter(None, cut))

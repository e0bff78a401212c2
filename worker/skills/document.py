"""Reads a SKILL.md: YAML front matter, then Markdown."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

import yaml

from adapters.text import decoded, one_line

FILE_NAME = "SKILL.md"
MAX_DOCUMENT_BYTES = 200_000
"""Skills: one `SKILL.md`."""
MAX_FRONT_MATTER_CHARS = 8_000
MAX_DESCRIPTION_CHARS = 1_024
MAX_NAME_CHARS = 64
_MAX_DEPTH = 10
_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
# Not YAML, but common enough that other agents accept it: "description: Use when: the build is red".
_UNQUOTED_COLON = re.compile(r"^(description:[ \t]+)([^\s\"'|>].*:(?: .*)?)$(?!\n[ \t]+\S)", re.MULTILINE)

_Fields = dict[str, yaml.Node]


class Malformed(Exception):
    def __init__(self, problem: str, line: int = 1) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Document:
    name: str
    description: str
    procedure: str
    needs: tuple[str, ...]  # tools, without which it is not offered
    is_for_models: bool


def check_size(size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise Malformed(f"it is larger than {MAX_DOCUMENT_BYTES:,} bytes; move details to other files in its folder")


@lru_cache(maxsize=256)  # every turn reads every skill, and YAML is slow
def parse(content: bytes, folder: str) -> Document:
    check_size(len(content))
    lines = _text_of(content).split("\n")
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    if lines[first].rstrip() != "---":
        raise Malformed("it has no front matter; start with a line of ---, then name: and description:", first + 1)
    last = next((at for at in range(first + 1, len(lines)) if lines[at].rstrip() == "---"), None)
    if last is None:
        raise Malformed("the front matter never ends; close it with a line of ---", first + 1)
    # Padded, so that YAML's line numbers are the file's.
    fields = _fields(_tree("\n" * (first + 1) + "\n".join(lines[first + 1 : last])))

    name = _required(fields, "name", MAX_NAME_CHARS)
    if not _NAME.fullmatch(name) or name != name.lower():
        raise Malformed("write the name in lower-case letters, digits and single hyphens", _line(fields["name"]))
    if name != folder:
        raise Malformed(f'the name is "{name}", but the folder is "{folder}"; rename one', _line(fields["name"]))
    description = _required(fields, "description", MAX_DESCRIPTION_CHARS)
    if not (procedure := "\n".join(lines[last + 1 :]).strip()):
        raise Malformed("there is no procedure; write it below the front matter", last + 1)
    metadata = _fields(node) if isinstance(node := fields.get("metadata"), yaml.MappingNode) else {}
    needs = tuple(_text(metadata, "signalbox-needs").replace(",", " ").split())
    return Document(name, description, procedure, needs, not _flag(fields, "disable-model-invocation"))


def _text_of(content: bytes) -> str:
    try:
        text = decoded(content, "strict")
    except UnicodeDecodeError as error:
        raise Malformed("this is not UTF-8; save it as UTF-8", error.object.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise Malformed("this is not text; save it as UTF-8", text.count("\n", 0, text.index("\0")) + 1)
    return re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))


def _tree(source: str) -> yaml.Node | None:
    """Nodes, not objects: nothing is constructed, and every value stays the text that was written."""
    if len(source) > MAX_FRONT_MATTER_CHARS:
        raise Malformed(f"the front matter is longer than {MAX_FRONT_MATTER_CHARS:,} characters; shorten it")
    source = source.replace("\u00a0", " ")  # as in text that was pasted from a web page
    source = _UNQUOTED_COLON.sub(lambda found: found[1] + json.dumps(found[2], ensure_ascii=False), source)
    try:
        _refuse_bombs(source)
        node: yaml.Node | None = yaml.compose(source, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "while scanning" in str(error.context) else None
        mark = mark or error.problem_mark
        problem = "indent with spaces, not tabs" if r"character '\t'" in str(error.problem) else error.problem
        raise Malformed(f"this is not valid YAML: {problem}", mark.line + 1 if mark else 1) from None
    except yaml.reader.ReaderError as error:
        raise Malformed("remove the control character", source.count("\n", 0, error.position) + 1) from None
    except (ValueError, OverflowError):
        raise Malformed("a \\U escape names no character; use 'single quotes' around backslashes") from None
    return node


def _refuse_bombs(source: str) -> None:
    depth = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise Malformed("YAML aliases are not allowed; write the value out, or quote it", _line(event))
        if depth > _MAX_DEPTH:
            raise Malformed(f"the YAML is nested more than {_MAX_DEPTH} deep; flatten it", _line(event))


def _fields(node: yaml.Node | None) -> _Fields:
    if not isinstance(node, yaml.MappingNode):
        raise Malformed("write the front matter as lines of key: value", _line(node) if node else 1)
    fields: _Fields = {}
    for key, value in node.value:
        if isinstance(key, yaml.ScalarNode) and fields.setdefault(key.value, value) is not value:
            raise Malformed(f"{one_line(key.value, 40)} is given twice; remove one", _line(key))
    return fields


def _required(fields: _Fields, key: str, limit: int) -> str:
    if not (text := _text(fields, key)):
        raise Malformed(f"it has no {key}; add one", _line(fields[key]) if key in fields else 1)
    if len(text) > limit:
        raise Malformed(f"the {key} is longer than {limit:,} characters; shorten it", _line(fields[key]))
    return text


def _text(fields: _Fields, key: str) -> str:
    node = fields.get(key)
    if node and not isinstance(node, yaml.ScalarNode):
        raise Malformed(f"{key} is not text; put it in quotes", _line(node))
    return " ".join(node.value.split()) if node else ""


def _flag(fields: _Fields, key: str) -> bool:
    value = yaml.SafeLoader.bool_values.get(_text(fields, key).lower() or "false")
    if value is None:
        raise Malformed(f"write {key} as true or false", _line(fields[key]))
    return bool(value)


def _line(part: yaml.Node | yaml.Event) -> int:
    return part.start_mark.line + 1 if part.start_mark else 1

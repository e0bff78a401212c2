"""A commit's files, as detection reads them. One that is malformed counts as empty, and is named with its line."""

import configparser
import json
import tomllib
from collections.abc import Callable, Collection, Mapping
from typing import Any

import yaml

from adapters.text import decoded, one_line, printable


class Files:
    def __init__(self, paths: Collection[str], contents: Mapping[str, bytes]) -> None:
        """`paths` has every file, and `contents` those that `detection.reads` asked for."""
        self.paths = paths
        self.problems: dict[str, str] = {}  # by path
        self._contents = contents
        self._parsed: dict[str, dict[str, Any]] = {}

    def text(self, path: str) -> str:
        return decoded(self._contents.get(path, b"")).replace("\r\n", "\n")

    def toml(self, path: str) -> dict[str, Any]:
        return self.parse(path, tomllib.loads)

    def json(self, path: str) -> dict[str, Any]:
        return self.parse(path, json.loads)

    def yaml(self, path: str) -> dict[str, Any]:
        # Every value stays text, or Python 3.10 would become 3.1.
        return self.parse(path, lambda text: yaml.load(text, yaml.BaseLoader))

    def ini(self, path: str) -> dict[str, dict[str, str]]:
        return self.parse(path, _sections)

    def ini_within(self, path: str, text: str) -> dict[str, dict[str, str]]:
        """For settings that another file holds as a string."""
        try:
            return _sections(text)
        except configparser.Error as error:
            self.complain(path, str(error))
            return {}

    def parse(self, path: str, parser: Callable[[str], object]) -> dict[str, Any]:
        if path not in self._parsed:
            self._parsed[path] = {}
            try:
                if (text := self.text(path)).strip() and isinstance(found := parser(text), dict):
                    self._parsed[path] = found
            except (ValueError, RecursionError, yaml.YAMLError, configparser.Error) as error:
                self.complain(path, _with_line(error, text))
        return self._parsed[path]

    def complain(self, path: str, why: str) -> None:
        self.problems.setdefault(path, printable(f"{one_line(path, 200)} cannot be read: {one_line(why, 300)}."))


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text, "it")
    return {name: dict(parser[name]) for name in parser.sections()}


def _with_line(error: Exception, text: str) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{error.problem} (at line {error.problem_mark.line + 1})"
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg} (at line {error.lineno})"
    return str(error).replace("at end of document", f"at line {len(text.splitlines())}")


def table(value: object, *keys: str) -> dict[str, Any]:
    """The mapping under these keys. Anything else there counts as an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def strings(value: object) -> list[str]:
    """The strings in a list. One string needs no list."""
    return [value] if isinstance(value, str) else [each for each in items(value) if isinstance(each, str)]

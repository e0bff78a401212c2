"""Reads a call's arguments as they were plainly meant, by the tool's schema. What is not plain is left as it is."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from adapters.text import first_few
from tickets.db.ledger import Refusal

_MAX_ENCODINGS = 3


def squeezed(name: str) -> str:
    """The same for `file_path`, `filePath` and `--file-path`."""
    return name.replace("_", "").replace("-", "").lower()


def by_alias(rows: Iterable[str]) -> dict[str, str]:
    """Each row is like "path: file file_name"."""
    pairs = (row.split(": ") for row in rows)
    return {squeezed(alias): name for name, aliases in pairs for alias in aliases.split()}


def parsed(arguments: str) -> dict[str, Any]:
    value: Any = arguments
    for _ in range(_MAX_ENCODINGS):
        if isinstance(value, str):
            try:
                value = _loaded(value.strip() or "{}")
            except ValueError as error:
                raise Refusal(f"The arguments are not valid JSON: {error}.") from None
    if value is None or isinstance(value, dict):
        return value or {}
    raise Refusal("The arguments must be one JSON object.")


def fitted(value: Any, schema: Any, aliases: Mapping[str, str] | None = None, where: str = "") -> Any:
    """With `aliases`, the schema is known to be complete, so an argument that it lacks is refused."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if isinstance(value, str) and kind in ("array", "object", "integer", "number", "boolean"):
        value = _decoded(value, kind)
    if kind == "array" and value is not None:
        items = value if isinstance(value, list) else [value]
        return [fitted(each, schema.get("items"), aliases, f"{where}{at}.") for at, each in enumerate(items)]
    if kind == "object" and isinstance(value, dict) and isinstance(schema.get("properties"), dict):
        return _fitted_object(value, schema, aliases, where)
    return str(value) if kind == "string" and type(value) is int else value


def _decoded(text: str, kind: str) -> Any:
    fitting = {"array": (list, dict), "object": (dict,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
    with suppress(ValueError):
        if type(value := _loaded(text.lower() if kind == "boolean" else text)) in fitting[kind]:
            return value
    return text


def _loaded(text: str) -> Any:
    """Python's parser lets a line end stand in a string. Pydantic's then refuses what is too deep to compare."""
    try:
        return from_json(json.dumps(json.loads(text, strict=False)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _fitted_object(given: dict[str, Any], schema: Any, aliases: Mapping[str, str] | None, where: str) -> dict[str, Any]:
    fields, required, found = schema["properties"], schema.get("required"), dict[str, Any]()
    if given.keys() in ({"arguments"}, {"parameters"}) and not given.keys() & fields:  # the call's own envelope
        given = inner if isinstance(inner := fitted(next(iter(given.values())), {"type": "object"}), dict) else given
    names = {} if aliases is None else {**aliases, **{squeezed(name): name for name in fields}}
    unknown = []
    for key, value in given.items():
        name = names.get(squeezed(key), key)
        if name not in fields:
            if aliases is None:
                found[key] = value
            elif value is not None:
                unknown.append(where + key)
        elif not _is_blank(value, fields[name]) or (isinstance(required, list) and name in required):
            value = fitted(value, fields[name], aliases, f"{where}{name}.")
            if found.setdefault(name, value) != value:
                raise Refusal(f"Not run: `{where}{name}` is given twice, once as `{key}`, with different values.")
    if unknown:
        listed = ", ".join(name for name, field in fields.items() if not field.get("unlisted")) or "none"
        raise Refusal(f"Not run: there is no argument {first_few(unknown, 10)}. The arguments are: {listed}.")
    return found


def _is_blank(value: Any, schema: Any) -> bool:
    """Whether it stands for no value. A schema that names several types may give null a meaning."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if not isinstance(kind, str) or kind == "null":
        return False
    return value is None or (kind != "string" and value in ("", "null", "None"))

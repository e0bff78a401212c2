"""Writes the generated pages of docs/reference from the code. `make docs` runs it.

A config key is described by the docstring below its field. A constant becomes a row of limits.md when the docstring
below it starts with its area, as in "Tools: one search of the code." Only this script reads those docstrings, so they
cost the daemon nothing.
"""

import ast
import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

import typer
import yaml
from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from adapters.llm import settings as llm
from router.console import api
from router.github.settings import GitHubSecrets
from router.http import metrics
from router.slack.settings import SlackSecrets
from signalbox.cli import app
from signalbox.cli.help import TASKS
from signalbox.config.model import OVERRIDES, Config
from worker.tools import other_agents
from worker.tools.base import Tool
from worker.tools.registry import every_tool

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "docs" / "reference"
PACKAGES = ("adapters", "router", "rules", "signalbox", "tickets", "worker")
NOTICE = "<!-- Generated from the code by `make docs`. Edit the code, and not this page. -->"

Schema = dict[str, Any]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def code(value: object) -> str:
    return f"`{value}`" if value else ""


def literal(value: object) -> str:
    return "" if value in (None, "", [], {}) else code(json.dumps(value))


def docstrings_in(body: list[ast.stmt]) -> dict[str, str]:
    """By name, the docstring below each assignment that has one."""
    found = {}
    for statement, following in pairwise(body):
        match statement, following:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = " ".join(text.split())
    return found


@cache
def descriptions(model: type[BaseModel]) -> dict[str, str]:
    found: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith(PACKAGES):
            (definition,) = ast.parse(inspect.getsource(base)).body
            assert isinstance(definition, ast.ClassDef)
            found |= docstrings_in(definition.body)
    return found


def type_of(schema: Schema, definitions: Schema) -> str:
    """A JSON schema in a few words."""
    if "$ref" in schema:
        return type_of(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return " or ".join(filter(None, (type_of(each, definitions) for each in schema["anyOf"])))
    if "enum" in schema or "const" in schema:
        return ", ".join(filter(None, map(literal, schema.get("enum") or [schema["const"]])))
    if schema.get("type") == "array":
        return f"list of {type_of(schema['items'], definitions)}"
    bounds = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "maxLength": "length at most"}
    limits = [f"{words} {schema[key]:,.12g}" for key, words in bounds.items() if key in schema]
    name = str({"object": "table", "null": ""}.get(schema["type"], schema["type"]))
    return f"{name} ({', '.join(limits)})" if limits else name


def fields_of(schema: Schema, definitions: Schema, prefix: str = "") -> Iterator[tuple[str, ...]]:
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", ()) else literal(field.get("default"))
        yield code(prefix + name), type_of(field, definitions), default, field.get("description", "")
        yield from fields_of(field.get("items", {}), definitions, f"{name}[].")


def model_in(annotation: Any) -> type[BaseModel] | None:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)


def config_tables(model: type[BaseModel] = Config, path: str = "") -> Iterator[tuple[str, str, type[BaseModel]]]:
    """Each TOML table below `model`: its header, its description and its class."""
    for key, field in model.model_fields.items() if path else sorted(model.model_fields.items()):
        if inner := model_in(field.annotation):
            origin = get_origin(field.annotation)
            name = path + key + ({"repos": '."owner/name"'}.get(key, ".NAME") if origin is dict else "")
            yield f"[[{name}]]" if origin is tuple else f"[{name}]", descriptions(model).get(key, ""), inner
            yield from config_tables(inner, f"{name}.")


def config_keys(model: type[BaseModel]) -> str:
    def row(key: str, field: FieldInfo) -> tuple[str, ...]:
        schema = TypeAdapter(field.rebuild_annotation()).json_schema()
        default = None if field.is_required() else to_jsonable_python(field.get_default(call_default_factory=True))
        shown = "required" if field.is_required() else literal(default)
        return code(key), type_of(schema, schema.get("$defs", {})), shown, descriptions(model).get(key, "")

    rows = [row(key, field) for key, field in model.model_fields.items() if not model_in(field.annotation)]
    return table(("Key", "Type", "Default", "Meaning"), rows) if rows else ""


def config_page() -> Iterator[str]:
    yield "# Config"
    yield (
        "`signalbox.toml` is optional, and an unknown key in it is an error. It never holds a secret: those are in the "
        "[environment](environment.md). The daemon [reloads some keys](routing.md#reloading-the-config) when you save, "
        "and the others need a restart. A key with no default below is unset or empty. `deploy/signalbox.example.toml` "
        "is a full example."
    )
    yield from ("## Top-level keys", "These go above the first table.", config_keys(Config))
    first_use: dict[type[BaseModel], str] = {}
    for header, description, model in config_tables():
        is_nested = "." in re.sub(r'\.(NAME|"owner/name")', "", header)
        yield f"{'###' if is_nested else '##'} `{header}`"
        if first_use.setdefault(model, header) == header:
            yield from (description, config_keys(model))
        else:
            anchor = re.sub(r"\W", "", first_use[model].lower())
            yield f"{description} It has the keys of [`{first_use[model]}`](#{anchor})."


def environment_page() -> Iterator[str]:
    variables = {
        "SIGNALBOX_CONFIG": "The config's path, as with `--config`.",
        **{variable: f"Overrides `{key}`." for key, variable in OVERRIDES.items()},
        "SIGNALBOX_MODEL": "With no `[models.default]`, replaces the name of the model that a key chooses.",
        **{
            f"{secrets.model_config.get('env_prefix')}{key.upper()}": descriptions(secrets)[key]
            for secrets in (GitHubSecrets, SlackSecrets)
            for key in secrets.model_fields
        },
    }
    yield "# Environment variables"
    yield (
        "Every command also reads `secrets.env` in `data_dir`, as lines of `NAME=value` in which `$` is not expanded. "
        "It can set the variables in these tables, except `SIGNALBOX_CONFIG`, and any that the config names. "
        "A variable in the environment wins. The daemon reads models' keys and registries' tokens again while it runs."
    )
    yield table(("Variable", "Meaning"), ((code(name), meaning) for name, meaning in variables.items()))
    yield "## Model providers"
    yield "With no `[models.default]`, Signalbox uses the first model in this table whose key is set."
    columns = (llm.USUAL_KEYS, llm.USUAL_ADDRESSES, llm.ADDRESS_VARIABLES, llm.USUAL_NAMES)
    providers = dict.fromkeys((*llm.USUAL_NAMES, *get_args(llm.Provider)))
    yield table(
        ("`provider`", "Key", "Address", "Address from", "Model"),
        ((code(name), *(code(column.get(name)) for column in columns)) for name in providers),
    )
    yield "With no key, a cloud's own credential chain is used. `secrets.env` can set these of its variables:"
    yield table(
        ("`provider`", "Variables"),
        (
            (code(name), ", ".join(map(code, (*secrets, *llm.CLOUD_VARIABLES[name]))))
            for name, secrets in llm.CLOUD_SECRETS.items()
        ),
    )
    yield "## From the environment only"
    yield (
        "Signalbox honours `https_proxy`, `no_proxy`, `SSL_CERT_FILE` and `GIT_SSL_CAINFO`, and ignores your global "
        "git config. `DOCKER_HOST` or `DOCKER_CONTEXT` chooses the container engine. `OPENAI_ORG_ID`, "
        "`OPENAI_PROJECT_ID` and `OPENAI_CUSTOM_HEADERS` apply to `openai` and `openai-responses`. `KF_RULE_CACHE_DIR` "
        "is where the secret scanner keeps its compiled rules."
    )


def command_section(command: Any, parent: Any, name: str) -> Iterator[str]:
    context = command.context_class(command, info_name=name, parent=parent)
    options = [each.get_help_record(context) for each in command.params if "--config" not in each.opts]
    yield f"### `{context.command_path}`"
    yield code(" ".join([context.command_path, *command.collect_usage_pieces(context)]))
    yield inspect.cleandoc(command.help)
    if rows := [(code(usage), meaning) for usage, meaning in filter(None, options)]:
        yield table(("Argument", "Meaning"), rows)
    for child_name, child in getattr(command, "commands", {}).items():
        yield from command_section(child, context, child_name)


def commands_page() -> Iterator[str]:
    root: Any = typer.main.get_command(app)
    context = root.context_class(root, info_name="signalbox")
    yield "# Commands"
    yield (
        "Every command takes `--config FILE`, which defaults to `$SIGNALBOX_CONFIG` and then to `signalbox.toml`. A "
        "failure exits non-zero with one line on standard error. Commands act as the operator. "
        "[JSON output](json.md) lists what `--json` prints."
    )
    yield table(("Option", "Meaning"), ((code(each.opts[0]), each.help) for each in root.params))
    for task, names in TASKS.items():
        yield f"## {task}"
        for name in names:
            yield from command_section(root.commands[name], context, name)


def api_page() -> Iterator[str]:
    served = FastAPI()
    served.include_router(api.routes)
    document = served.openapi()
    definitions = document["components"]["schemas"]
    yield "# HTTP API"
    yield (
        "Send a [token](../how-to/use-the-console.md#call-the-api) as `Authorization: Bearer TOKEN`. Ids look like "
        "`T-1`, `E-1`, `W-1` and `A-1`. Answers have the same [fields](json.md) as `--json`, and "
        '`GET /api/v1/openapi.json` gives the schema. A refusal is `{"error": "…"}` with one of these statuses:'
    )
    yield table(("Status", "Meaning"), ((str(key), each["description"]) for key, each in api.routes.responses.items()))
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield from (f"## `{method.upper()} {path}`", operation.get("description", ""))
            body = re.search(r"schemas/(\w+)", json.dumps(operation.get("requestBody")))
            rows = [(*row, "body") for row in fields_of(definitions[body[1]] if body else {}, definitions)]
            for each in operation.get("parameters", ()):
                one = {"properties": {each["name"]: each["schema"]}, "required": [each["name"]] * each["required"]}
                rows += [(*row, each["in"]) for row in fields_of(one, definitions) if each["in"] != "path"]
            if rows:
                yield table(("Name", "Type", "Default", "Meaning", "In"), rows)


def tools_page() -> Iterator[str]:
    yield "# The worker's tools"
    yield "The quoted text is what the model is shown. A ticket gets only the tools that its scope and its rule allow."
    yield (
        "Other agents' names for a tool or an argument work too, in any case and with or without `_` and `-`. So do "
        "`null` for an optional argument, one value for a list, and JSON sent as text. A call with an unknown argument "
        "is refused, and the argument is named."
    )
    for tool in every_tool():
        spec = tool.spec()
        notes = [
            inspect.getdoc(sys.modules[tool.__module__]),
            "" if tool.needs == "answer" else f"It needs at least the scope `{tool.needs}`.",
            "Sub-agents do not get it." if tool.is_for_lead else "",
        ]
        yield from (f"## `{tool.name}`", spec.description and f"> {spec.description}", " ".join(filter(None, notes)))
        if rows := [row[:3] for row in fields_of(spec.parameters, {})]:
            yield table(("Argument", "Type", "Default"), rows)
        yield other_names(tool)


def other_names(tool: type[Tool]) -> str:
    def listed(names: Iterable[str]) -> str:
        return ", ".join(f"`{name}`" for name in names)

    reshaped = dict(row.split(": ") for row in other_agents.ALIASES).get(tool.name, "")
    shown = tool.spec().parameters["properties"]
    unlisted = [name for name, field in tool.model_fields.items() if (field.alias or name) not in shown]
    renamed = (row.split(": ") for row in tool.argument_aliases)
    parts = {
        "Other names": listed(f"{tool.aliases} {reshaped}".split()),
        "Arguments that the model is not shown": listed(unlisted),
        "Other names of arguments": "; ".join(f"{listed(others.split())} for `{name}`" for name, others in renamed),
    }
    return " ".join(f"{what}: {names}." for what, names in parts.items() if names)


def amount(name: str, value: float) -> str:
    """A constant's value, in the unit that its name ends with."""
    unit = name.rpartition("_")[2]
    if unit == "BYTES":
        sizes = ((10**6, "MB"), (2**20, "MiB"), (1, "bytes"))
        return next(f"{value // size:,} {symbol}" for size, symbol in sizes if value % size == 0)
    units = {"CHARS": " characters", "SECONDS": " seconds", "MINUTES": " minutes", "DAYS": " days"}
    return f"{value:,.12g}{units.get(unit, '')}"


def limits() -> Iterator[tuple[str, str, str]]:
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for name, text in docstrings_in(ast.parse(file.read_bytes()).body).items():
            if match := re.fullmatch(r"(\w+): (.)(.+)", text):
                module = import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
                yield match[1], match[2].upper() + match[3], amount(name, getattr(module, name))


def limits_page() -> Iterator[str]:
    yield "# Fixed limits"
    yield "These limits are constants in the code. The ones that you can change are in the [config](config.md)."
    for area, rows in groupby(sorted(limits()), key=lambda row: row[0]):
        yield from (f"## {area}", table(("What is limited", "To"), (row[1:] for row in rows)))


def metrics_page() -> Iterator[str]:
    rows = []
    for node in ast.walk(ast.parse(inspect.getsource(metrics))):
        match node:
            case ast.Call(ast.Name("_gauge" | "_counter" as kind), [name, meaning, _, *label]):
                suffix = "_total" if kind == "_counter" else ""
                labels = ", ".join(code(ast.literal_eval(each)) for each in label)
                rows.append((code(f"signalbox_{ast.literal_eval(name)}{suffix}"), labels, ast.literal_eval(meaning)))
    (group,) = yaml.safe_load((ROOT / "deploy" / "alerts.yml").read_bytes())["groups"]
    yield "# Metrics and alerts"
    yield (
        "`GET /metrics` needs an operator's token, which may be read-only. Each scrape reads the ledger, so a restart "
        "resets nothing. No label names a person, a repository, a channel or a ticket. The metrics of worker hosts and "
        "Redis appear only with `redis_url`."
    )
    yield table(("Metric", "Label", "Meaning"), sorted(rows))
    yield from ("## Alerts", "These rules are in `deploy/alerts.yml`.")
    alerts = ((code(rule["alert"]), rule.get("for", ""), rule["annotations"]["summary"]) for rule in group["rules"])
    yield table(("Alert", "After", "Summary"), alerts)


PAGES = {
    "api.md": api_page,
    "commands.md": commands_page,
    "config.md": config_page,
    "environment.md": environment_page,
    "limits.md": limits_page,
    "metrics.md": metrics_page,
    "tools.md": tools_page,
}


def render(name: str) -> str:
    return "\n\n".join(filter(None, (NOTICE, *PAGES[name]()))) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (REFERENCE / page).write_text(render(page), encoding="utf-8")

"""README.md and docs/ agree with the code. Prose is not checked: only names, defaults, examples and diagrams."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import get_args, get_origin

import pytest
import typer
from fastapi import FastAPI
from markdown_it import MarkdownIt
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from router.console import api
from signalbox.cli import app
from signalbox.config.model import Config, parse_config
from tickets.models.states import NEXT_TICKET_STATES, GateState, Parked, TicketState, Waiting, WriteState
from worker.tools.registry import every_tool

ROOT = Path(__file__).parents[2]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
COMMAND = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def code_spans(page):
    return [span.content for span in inline(page, "code_inline")]


def blocks(page, *languages):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info in languages]


def tables(page):
    """Each is a list of rows, its header first, with cells as they are written."""
    found, is_inside = [], False
    for token in tokens(page):
        if token.tag == "table" and (is_inside := token.type == "table_open"):
            found.append([])
        elif token.type == "tr_open":
            found[-1].append([])
        elif token.type == "inline" and is_inside:
            found[-1][-1].append(token.content)
    return found


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def links(page):
    """The file and the anchor of each link that is not to the web."""
    targets = [link.attrs.get("href") or link.attrs["src"] for link in inline(page, "link_open", "image")]
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def anchors(page):
    parts = tokens(page)
    headings = [parts[at + 1].content for at, token in enumerate(parts) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}


@each_page
def test_every_file_that_it_names_exists(page):
    folders = "adapters|bench|deploy|docs|migrations|router|rules|signalbox|tests|tickets|worker"
    paths = [span for span in code_spans(page) if re.fullmatch(rf"({folders})/[\w./-]+", span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def subcommands(command):
    return getattr(command, "commands", {})


def flags_of(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("--")}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def resolve(line):
    """The command that a line's first words name, and those words."""
    command, names = COMMAND, []
    for word in line.split():
        if not (subcommands(command) and re.fullmatch(r"[a-z-]+", word) and not word.startswith("--")):
            break
        assert word in subcommands(command), f"there is no command `{line}`"
        command = subcommands(command)[word]
        names.append(word)
    return command, tuple(names)


def every_command(command=COMMAND, names=()):
    for name, child in subcommands(command).items():
        if not subcommands(child) or child.invoke_without_command:
            yield (*names, name), child
        yield from every_command(child, (*names, name))


def listed_commands():
    return [usage for row in tables(DOCS / "commands.md")[0][1:] for usage in quoted(row[0])]


@each_page
def test_every_command_and_flag_that_it_shows_exists(page):
    lines = [*code_spans(page), *"".join(blocks(page, "sh", "console")).splitlines()]
    typed = [match[1] for line in lines if (match := re.search(r"(?:^|\$ |exec router )signalbox ([^#>]+)", line))]
    for line in typed + (listed_commands() if page.name == "commands.md" else []):
        command, _ = resolve(line)
        assert flags_in(line) <= flags_of(command) | {"--help"}, line


def test_every_command_and_flag_is_documented():
    assert {resolve(usage)[1] for usage in listed_commands()} == {names for names, _ in every_command()}
    shown = flags_in(" ".join(page.read_text(encoding="utf-8") for page in PAGES))
    shown |= {form for flag in shown for form in (flag.replace("--", "--no-"), flag.replace("--no-", "--"))}
    assert {flag for _, command in every_command() for flag in flags_of(command)} <= shown


@each_page
def test_every_example_of_a_config_loads(page, tmp_path):
    for example in blocks(page, "toml"):
        parse_config(example.encode(), tmp_path / "signalbox.toml")


def models_in(annotation):
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in models_in(argument)]


def every_key(model=Config):
    for key, field in model.model_fields.items():
        yield key
        for inner in models_in(field.annotation):
            yield from every_key(inner)


def settings_at(path):
    """The class behind a table such as `models.default` or `mcp.NAME`."""
    model, parts = Config, iter(path.split(".") if path else ())
    for part in parts:
        annotation = model.model_fields[part].annotation
        if get_origin(annotation) is dict:
            next(parts)
        (model,) = models_in(annotation)
    return model


def tables_of_settings():
    """A table of settings is headed by its TOML table and `Default`; the file's own keys are headed by `Key`."""
    for page in PAGES:
        for header, *rows in tables(page):
            if header[1:2] == ["Default"] and (header[0] == "Key" or header[0].startswith("`[")):
                path = "" if header[0] == "Key" else header[0].strip("`[]")
                yield pytest.param(settings_at(path), rows, id=f"{page.name}:{path}")


@pytest.mark.parametrize(("model", "rows"), list(tables_of_settings()))
def test_a_table_of_settings_has_the_keys_and_defaults_of_the_code(model, rows):
    for keys, default, *_ in rows:
        for field in (model.model_fields[key] for key in quoted(keys)):
            assert field.is_required() == default.startswith("required"), keys
            actual = None if field.is_required() else to_jsonable_python(field.get_default(call_default_factory=True))
            if default == "none":
                assert not actual, keys
            elif re.fullmatch(r"[\d.]+|`[^`]+`", default):
                assert actual == tomllib.loads(f"value = {default.strip('`')}")["value"], keys


def test_every_key_is_documented():
    code = [text for page in PAGES for text in (*code_spans(page), *blocks(page, "toml"))]
    assert set(every_key()) <= set(re.findall(r"\w+", " ".join(code)))


@each_page
def test_every_key_that_it_names_with_its_table_exists(page):
    for table, key in (span.split(".") for span in code_spans(page) if re.fullmatch(r"\w+\.\w+", span)):
        if table in ("timing", "worker", "workspaces", "reminders", "retention"):  # the others name log events too
            assert key in settings_at(table).model_fields, f"{table}.{key}"


def test_the_routes_of_the_api_are_those_listed():
    served = FastAPI()
    served.include_router(api.routes)
    routes = {
        f"{method.upper()} " + re.sub(r"\{\w+\}", "*", path.removeprefix("/api/v1"))
        for path, methods in served.openapi()["paths"].items()
        for method in methods
    }
    (table,) = [rows for header, *rows in tables(DOCS / "console.md") if "/api/v1" in header[0]]
    listed = [route.partition("?")[0] for row in table for route in quoted(row[0])]
    assert {re.sub(r"/[A-Z][\w-]*", "/*", route) for route in listed} == routes


def test_the_tools_are_those_listed():
    listed = {name for row in tables(DOCS / "worker.md")[0][1:] for name in quoted(row[0])}
    assert listed == {tool.name for tool in every_tool()} - {"mcp"}  # which stands for each server's own


def arrows(states):
    diagrams = dict(zip((TicketState, GateState, WriteState), blocks(DOCS / "design.md", "mermaid"), strict=True))
    return set(re.findall(r"(\w+) --> (\w+)", diagrams[states]))


def rows_of_ticket_states():
    (table,) = [rows for header, *rows in tables(DOCS / "design.md") if header[0] == "State"]
    return {TicketState(quoted(state)[0]): (reasons, moves) for state, _, reasons, moves in table}


@pytest.mark.parametrize("states", [TicketState, GateState, WriteState])
def test_a_diagram_has_every_state_and_no_other(states):
    assert {state for pair in arrows(states) for state in pair} == set(states)


def test_the_diagram_of_tickets_has_only_moves_that_are_allowed():
    assert [(start, end) for start, end in arrows(TicketState) if end not in NEXT_TICKET_STATES[start]] == []


@pytest.mark.parametrize("state", TicketState)
def test_the_moves_of_a_ticket_are_those_listed(state):
    _, moves = rows_of_ticket_states()[state]
    listed = set(TicketState) - set(quoted(moves)) if moves.startswith("any") else set(quoted(moves))
    assert listed - {state} == NEXT_TICKET_STATES[state] - {state}


@pytest.mark.parametrize(("state", "reasons"), [(TicketState.WAITING, Waiting), (TicketState.PARKED, Parked)])
def test_the_reasons_for_a_state_are_those_listed(state, reasons):
    listed, _ = rows_of_ticket_states()[state]
    assert set(quoted(listed)) == set(reasons)

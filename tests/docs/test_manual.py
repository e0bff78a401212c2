"""The hand-written pages agree with the code. Prose is not checked: only links, names, examples and diagrams."""

import re

import pytest

from docs.generate import model_in
from signalbox.config.model import Config, parse_config
from tests.docs.pages import (
    COMMAND,
    DOCS,
    MANUAL,
    PAGES,
    README,
    REFERENCE,
    ROOT,
    blocks,
    code_spans,
    flags_of,
    inline,
    quoted,
    source_text,
    tables,
    tokens,
)
from tickets.models.states import NEXT_TICKET_STATES, GateState, Parked, TicketState, Waiting, WriteState

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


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
    assert set(MANUAL) <= {file for file, _ in links(README)}


@each_page
def test_every_file_that_it_names_exists(page):
    folders = "adapters|bench|deploy|docs|migrations|router|rules|signalbox|tests|tickets|worker"
    paths = [span for span in code_spans(page) if re.fullmatch(rf"({folders})/[\w./-]+", span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_code_points_only_at_pages_that_exist():
    files = [*(ROOT / "deploy").rglob("*.*"), *(ROOT / "bench").rglob("*.py")]
    text = source_text() + "".join(file.read_text(encoding="utf-8") for file in files if file.is_file())
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", text))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_each_promise_has_a_test_of_its_name():
    (table,) = [rows for header, *rows in tables(DOCS / "concepts.md") if header[0] == "Promise"]
    (file,) = (ROOT / "tests").rglob("test_promises.py")
    names = ["_".join(re.findall(r"[a-z]+", name.lower().replace("'", ""))) for name, _ in table]
    assert len(names) == 11
    assert [name for name in names if f"def test_{name}(" not in file.read_text(encoding="utf-8")] == []


def subcommands(command):
    return getattr(command, "commands", {})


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


@each_page
def test_every_command_and_flag_that_it_shows_exists(page):
    lines = [*code_spans(page), *map(str.strip, "".join(blocks(page, "sh", "console")).splitlines())]
    typed = [match[1] for line in lines if (match := re.search(r"(?:^|\$ |exec router )signalbox ([^#>]+)", line))]
    for line in typed:
        command, _ = resolve(line)
        assert flags_in(line) <= flags_of(command) | {"--help"}, line


@each_page
def test_every_example_of_a_config_loads(page, tmp_path):
    for example in blocks(page, "toml"):
        parse_config(example.encode(), tmp_path / "signalbox.toml")


@each_page
def test_every_key_that_it_names_with_its_table_exists(page):
    for table, key in (span.split(".") for span in code_spans(page) if re.fullmatch(r"\w+\.\w+", span)):
        if table in ("timing", "worker", "workspaces", "reminders", "retention"):  # the others name log events too
            assert key in model_in(Config.model_fields[table].annotation).model_fields, f"{table}.{key}"


def arrows(states):
    diagrams = dict(zip((TicketState, GateState, WriteState), blocks(DOCS / "concepts.md", "mermaid"), strict=True))
    return set(re.findall(r"(\w+) --> (\w+)", diagrams[states]))


def rows_of_ticket_states():
    (table,) = [rows for header, *rows in tables(REFERENCE / "tickets.md") if header[0] == "State"]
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

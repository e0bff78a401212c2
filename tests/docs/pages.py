"""Reads the manual's pages, and the command that they describe."""

import re
from functools import cache

import typer
from markdown_it import MarkdownIt

from docs.generate import PACKAGES, ROOT
from signalbox.cli import app

README, DOCS = ROOT / "README.md", ROOT / "docs"
REFERENCE = DOCS / "reference"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *MANUAL,
    *(file for top in ("bench", "deploy", "tests") for file in (ROOT / top).rglob("README.md")),
]
COMMAND = typer.main.get_command(app)


@cache
def source_text():
    return "".join(file.read_text(encoding="utf-8") for package in PACKAGES for file in (ROOT / package).rglob("*.py"))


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


def flags_of(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("--")}

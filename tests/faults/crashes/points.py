"""Every crash point, as the source has them, and a way for a scenario to say which ones it visits."""

import ast
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path

import pytest

from tickets.models.writes import KINDS
from worker.tools.registry import every_tool

_ROOT = Path(__file__).parents[3]
_PACKAGES = ("router", "signalbox", "tickets", "worker")
_COMMITTERS = {"commit", "write", "write_first"}  # the ledger's methods, and whatever is bound to one


class Fault(StrEnum):
    KILL = "kill"
    LOST_ANSWER = "lost-answer"  # the commit succeeds, and its caller is told that the connection dropped


@cache
def transactions():
    """`MODULE.NAME` for each function that takes a session and is handed to the ledger to commit."""
    trees = {
        ".".join(file.relative_to(_ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(file.read_bytes())
        for package in _PACKAGES
        for file in (_ROOT / package).rglob("*.py")
    }
    functions, methods = defaultdict(set), defaultdict(set)  # the modules that have one of each name
    for module, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and _takes_session(node):
                (methods if node.args.args[0].arg == "self" else functions)[node.name].add(module)
    found = set()
    for module, tree in trees.items():
        imports = _imports(tree)
        for action in _committed(tree):
            if isinstance(action, ast.Name):
                home, _, name = imports.get(action.id, f"{module}.{action.id}").rpartition(".")
                homes = functions[name] & {home}
            elif (owner := ast.unparse(action.value)) in imports:
                name, homes = action.attr, functions[action.attr] & {imports[owner]}
            else:  # a method, of any class that has it unless it is this module's own
                name, homes = action.attr, methods[action.attr]
                homes = {module} if owner == "self" and module in homes else homes
            found |= {f"{home}.{name.lstrip('_')}" for home in homes}
    return found


def every_point():
    return _points(transactions(), KINDS, [tool.name for tool in every_tool()])


def transaction(ending):
    """The whole name, from as much of its end as tells it from the others."""
    matches = [name for name in transactions() if f".{name}".endswith(f".{ending}")]
    assert len(matches) == 1, f"{ending} should name one transaction, and names {matches}"
    return matches[0]


@dataclass(frozen=True)
class Targets:
    """Names, with spaces between them."""

    commits: str = ""
    sends: str = ""
    tools: str = ""

    def points(self, fault):
        commits = [transaction(each) for each in self.commits.split()]
        if fault is Fault.LOST_ANSWER:
            return {f"{name}.after_commit" for name in commits}
        return _points(commits, self.sends.split(), self.tools.split())


def visiting(**names):
    """Runs a scenario once for each fault. It fails unless the fault struck at every point that it names."""
    targets = Targets(**names)
    cases = [pytest.param((fault, targets), id=fault) for fault in Fault if targets.commits or fault is Fault.KILL]

    def decorate(test):
        test.targets = targets
        for mark in (pytest.mark.parametrize("crashing", cases, indirect=True), pytest.mark.slow):
            test = mark(test)
        return pytest.mark.timeout(900)(test)

    return decorate


def _points(commits, kinds, tools):
    return {
        *(f"{name}.{side}_commit" for name in commits for side in ("before", "after")),
        *(f"{kind}.{side}_send" for kind in kinds for side in ("before", "after")),
        *(f"{tool}.after_run" for tool in tools),
    }


def _takes_session(function):
    first = next((each for each in function.args.args if each.arg != "self"), None)
    is_abstract = all(isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant) for each in function.body)
    return first and first.annotation and ast.unparse(first.annotation).strip("'") == "Session" and not is_abstract


def _imports(tree):
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return {each.asname or each.name: f"{node.module}.{each.name}" for node in statements for each in node.names}


def _committed(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.args and _last_name(node.func).lstrip("_") in _COMMITTERS:
            first = node.args[0]
            choices = (first.body, first.orelse) if isinstance(first, ast.IfExp) else (first,)
            yield from (each for each in choices if isinstance(each, ast.Name | ast.Attribute))


def _last_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", "")

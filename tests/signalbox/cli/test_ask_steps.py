"""What `ask` prints while the worker works."""

import json

import pytest

from adapters.llm.messages import Image, Input, Reply, ToolCall, ToolResult
from signalbox.ask import steps
from signalbox.ask.steps import StepPrinter

SHELL = ToolCall(id="c", name="shell", arguments=json.dumps({"command": "make\n\x1b[2Jtest"}))

IMAGE = Image(name="a.png", sha256="0", media_type="image/png", width=8, height=6)


def calling(name, **arguments):
    return Reply(text="", calls=(ToolCall(id="c", name=name, arguments=json.dumps(arguments)),))


def result(name, text, **fields):
    return ToolResult(call_id="c", name=name, text=text, **fields)


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        (Reply(text="So.\n█ ✓ Passed", calls=(SHELL,)), ["│ So.", "│ █ ✓ Passed", r"$ make \x1b[2Jtest"]),
        (calling("shell", workdir="web", command="make", on="base"), ["$ (on base, in web) make"]),
        (calling("read_file", start_line=5, end_line=9, path="a.py"), ["read_file a.py, lines 5 to 9"]),
        (calling("edit_file", edits=[{"old": "a", "new": "b"}] * 2, path="a.py"), ["edit_file a.py, 2 edits"]),
        (calling("search", path="web", glob=["*.py"], pattern="def"), ["search def in *.py in web"]),
        (calling("read_file", path="a.py", start_line=5, limit=2), ["read_file a.py, 2 lines from line 5"]),
        (calling("apply_patch", patch="*** Begin Patch\n*** Add File: a b\n+x"), ["apply_patch a b"]),
        (calling("apply_patch", patch="--- a/a\n+++ b/a\n--- a/b\n+++ /dev/null\n"), ["apply_patch a, b"]),
        (calling("propose_plan", plan="Shown at its gate."), ["propose_plan"]),
        (Reply(text="The answer, which the outbox brings."), []),
        (result("shell", "1\n2\n3\n4\n5\n6\n[exit code 2]"), ["│ …", *(f"│ {n}" for n in "23456"), "exit code 2"]),
        (result("shell", "[exit code 0]\n[killed by a limit]", failed=True), ["│ [exit code 0]", "killed by a limit"]),
        (result("read_file", "A whole file"), []),
        (result("read_file", "An image", images=[IMAGE]), ["image: a.png, 8x6"]),
        (result("edit_file", "No such text.", failed=True), ["│ No such text."]),
        (
            result("propose_change", 'Not proposed.\n<data source="checks">\n1 new failure\n</data>', failed=True),
            ["The change went back to the worker:", "│ Not proposed.", "│ 1 new failure"],
        ),
        (Input(text="[signalbox] Set-up failed: no. Its log is $SCRATCH/setup.log.\n<data>"), ["Set-up failed: no."]),
        (Input(text="[signalbox] operator approved the plan."), []),
    ],
)
def test_each_step_is_shown_in_a_few_lines(capsys, message, lines):
    StepPrinter(shown=0).print(message)
    assert capsys.readouterr().out.splitlines() == [f"  {line}" for line in lines]


@pytest.mark.parametrize(("is_terminal", "rest"), [("1", "\r\x1b[K    7 s\r\x1b[K"), ("0", "")])
def test_a_long_step_counts_its_seconds_only_on_a_terminal(capsys, monkeypatch, is_terminal, rest):
    monkeypatch.setenv("TTY_INTERACTIVE", is_terminal)
    monkeypatch.setattr(steps, "monotonic", iter([0, 1, 7, 7.5]).__next__)
    printer = StepPrinter(shown=0)
    printer.begin("check: make")
    for _ in range(3):
        printer.tick()
    printer.end()
    assert capsys.readouterr().out == f"  check: make\n{rest}"

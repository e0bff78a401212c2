"""How a call is read: other agents' names, and arguments that are not quite as the schema has them."""

import asyncio
import json

import pytest

from adapters.llm.messages import Reply, ToolCall, ToolSpec
from tickets.db.ledger import Refusal
from worker.tools import other_agents
from worker.tools.arguments import squeezed
from worker.tools.base import Offer
from worker.tools.registry import Toolbox, every_tool

PATCH = "*** Begin Patch\n*** Delete File: a\n*** End Patch"
EDIT = {"path": "a", "old": "x", "new": "y"}
SCHEMA = {"n": {"type": "integer"}, "tags": {"type": "array"}, "to": {"type": ["string", "null"]}, "odd": True}
SERVERS = ToolSpec("notes__read", "", {"type": "object", "properties": SCHEMA})
TOOLBOX = Toolbox([Offer(SERVERS, None), *(Offer(t.spec(), t.call, t.is_for_lead) for t in every_tool())], None)
NAMES = [
    ("Read", {"file_path": "a", "offset": 3, "limit": 9}, "read_file", {"path": "a", "start_line": 3, "limit": 9}),
    ("ls", {"path": "src"}, "read_file", {"path": "src"}),
    ("Write", {"filePath": "a", "content": ""}, "write_file", {"path": "a", "content": ""}),
    (
        "Edit",
        {"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": True},
        "edit_file",
        EDIT | {"all": True},
    ),
    (
        "MultiEdit",
        {"path": "a", "edits": [{"oldText": "x", "newText": ""}]},
        "edit_file",
        {"path": "a", "edits": [{"old": "x", "new": ""}]},
    ),
    (
        "str_replace_editor",
        {"command": "view", "path": "a", "view_range": [2, -1]},
        "read_file",
        {"path": "a", "start_line": 2, "end_line": -1},
    ),
    (
        "str_replace_editor",
        {"command": "create", "path": "a", "file_text": "x"},
        "write_file",
        {"path": "a", "content": "x"},
    ),
    (
        "str_replace_based_edit_tool",
        {"command": "str_replace", "path": "a", "old_str": "x"},
        "edit_file",
        EDIT | {"new": ""},
    ),
    ("Bash", {"command": "ls", "timeout": 5_000, "description": "List"}, "shell", {"command": "ls", "timeout": 5}),
    ("bash", {"command": "ls", "timeout": 30}, "shell", {"command": "ls", "timeout": 30}),
    ("bash", {"command": "make", "timeout": 1_800}, "shell", {"command": "make", "timeout": 1_800}),
    ("bash", {"command": "make", "timeout": 120_000}, "shell", {"command": "make", "timeout": 120}),
    ("exec_command", {"cmd": "ls", "login": True, "tty": False}, "shell", {"command": "ls"}),
    ("Bash", {"command": "a", "is_background": True, "cwd": "b"}, "background", {"command": "a", "workdir": "b"}),
    ("shell", {"command": ["apply_patch", PATCH], "workdir": ".", "on": None}, "apply_patch", {"patch": PATCH}),
    ("shell", {"command": "ls", "timeout": 1_200}, "shell", {"command": "ls", "timeout": 1_200}),
    ("Bash", {"command": "serve", "run_in_background": True}, "background", {"command": "serve"}),
    ("exec_command", {"cmd": "ls", "cwd": "src", "yield_time_ms": 9}, "shell", {"command": "ls", "workdir": "src"}),
    ("shell", {"command": ["bash", "-lc", "a | b"], "timeout_ms": 500}, "shell", {"command": "a | b", "timeout": 0.5}),
    ("shell", {"command": '["echo", "a; b"]'}, "shell", {"command": "echo 'a; b'"}),
    ("shell", {"command": '["$a" = b ]'}, "shell", {"command": '["$a" = b ]'}),
    ("shell", {"command": ["apply_patch", PATCH]}, "apply_patch", {"patch": PATCH}),
    ("shell", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"}, "apply_patch", {"patch": PATCH}),
    ("grep", {"pattern": "x", "include": "*.py", "-C": 2}, "search", {"pattern": "x", "glob": ["*.py"], "context": 2}),
    (
        "TodoWrite",
        {"todos": [{"content": "a", "status": "completed"}, {"content": "b"}]},
        "todo",
        {"open": ["b"], "done": ["a"]},
    ),
    ("update_plan", {"plan": [{"step": "a", "status": "in_progress"}]}, "todo", {"open": ["a"], "done": []}),
    ("Task", {"description": "Count", "prompt": "Count them."}, "delegate", {"tasks": [{"task": "Count them."}]}),
    ("WebFetch", {"url": "https://example.com"}, "fetch", {"url": "https://example.com"}),
]
FORMS = [
    ("read_file", {"path": "a", "start_line": None, "end_line": ""}, {"path": "a"}),
    ("read_file", {"path": 404, "end_line": "7"}, {"path": "404", "end_line": 7}),
    ("read_file", json.dumps({"path": "a"}), {"path": "a"}),
    ("read_file", {"arguments": '{"path": "a"}'}, {"path": "a"}),
    ("edit_file", EDIT | {"all": "False"}, EDIT | {"all": False}),
    (
        "edit_file",
        {"path": "a", "edits": '{"old": "1", "new": "null"}'},
        {"path": "a", "edits": [{"old": "1", "new": "null"}]},
    ),
    ("todo", {"open": '["a", "b"]', "done": "[x] c"}, {"open": ["a", "b"], "done": ["[x] c"]}),
    ("delegate", {"tasks": [{"task": "a", "steps": "5", "after": None}]}, {"tasks": [{"task": "a", "steps": 5}]}),
    ("stay_silent", None, {}),
    (
        "notes__read",
        {"n": "1", "tags": "a", "to": None, "odd": 1, "Other": 2},
        {"n": 1, "tags": ["a"], "to": None, "odd": 1, "Other": 2},
    ),
]


def understood(name, arguments):
    reply = TOOLBOX.understood(Reply(calls=(ToolCall(id="1", name=name, arguments=json.dumps(arguments)),)))
    assert TOOLBOX.understood(reply) == reply  # it is read again when it is run
    return reply.calls[0].name, json.loads(reply.calls[0].arguments)


def test_other_agents_calls_become_ours():
    assert [understood(*case[:2]) for case in NAMES] == [case[2:] for case in NAMES]


def test_arguments_whose_meaning_is_plain_are_taken():
    assert [understood(*case[:2])[1] for case in FORMS] == [case[2] for case in FORMS]


def test_no_name_stands_for_two_tools():
    names = [squeezed(name) for tool in every_tool() for name in (tool.name, *tool.aliases.split())]
    assert len({*names, *other_agents.NAMES}) == len(names) + len(other_agents.NAMES)


def test_what_is_not_plain_is_named_and_nothing_runs(tools):
    cases = [
        (
            {"path": "a", "content": "", "append": True},
            "there is no argument append. The arguments are: path, content.",
        ),
        ({"path": "a", "file_path": "b", "content": ""}, "`path` is given twice"),
        ({"path": "a", "content": None}, "content: Input should be a valid string"),
        ("[]", "must be one JSON object"),
        ('{"path": ' + "[" * 900 + "]" * 900 + "}", "not valid JSON"),
        ('{"path": "a", "content": "\\ud800"}', "not valid JSON"),
    ]
    for arguments, why in cases:
        assert why in tools.outcome("write_file", arguments).text
    assert "no argument edits.0.regex" in tools("edit_file", path="a", edits=[{"old": "x", "new": "", "regex": True}])
    stored_as_written = ToolCall(id="1", name="Write", arguments='{"path": "a", "content": ""}')
    assert "is called write_file" in asyncio.run(tools.toolbox.use(stored_as_written, tools.context)).text
    tools.environment.writable = False
    assert "read-only until" in tools("Write", file_path="a", content="")
    assert not (tools.files / "a").exists()


def test_the_editor_of_anthropics_models_inserts_and_claude_codes_edit_creates(tools):
    tools("str_replace_editor", command="insert", path="src/app.py", insert_line=1, new_str="straw\n")
    tools("Edit", file_path="new.py", old_string="", new_string="x\n")
    assert (tools.get("src/app.py"), tools.get("new.py")) == (b"hay\nstraw\nneedle = 1\n", b"x\n")


def test_a_patch_that_is_meant_for_another_place_leaves_the_checkout_alone(tools):
    tools.put("a", "kept")
    for command in (["apply_patch", PATCH], f"apply_patch <<'EOF'\n{PATCH}\nEOF"):
        for key, value in (("on", "copy"), ("On", "base"), ("workdir", "src")):
            assert f"takes no `{key}`" in tools("shell", command=command, **{key: value})
    assert tools.get("a") == b"kept"


def test_an_argument_that_is_left_out_or_zero_asks_for_nothing(tools):
    assert tools("ls") == tools("list_dir", dir_path="", limit=50) == tools("read_file", path=".")
    assert "top.py" in tools("ls") and "path: Field required" in tools("Read")
    assert tools("Read", file_path="src/app.py", offset=0, limit=0) == "1\thay\n2\tneedle = 1\n"


def test_a_sub_agents_list_takes_other_names_and_no_other_name_gets_round_it(tools):
    tools.toolbox = TOOLBOX.for_task(["Read", "Bash"])
    assert [spec.name for spec in tools.toolbox.specs] == ["read_file", "shell"]
    assert "has no tool edit_file" in tools("str_replace_editor", command="insert", path="a", insert_line=0, new_str="")
    assert "has no tool apply_patch" in tools("shell", command=["apply_patch", PATCH])
    with pytest.raises(Refusal, match="cannot have delegate"):
        TOOLBOX.for_task(["Task"])


def test_a_tool_joins_the_list_as_soon_as_it_can_be_used_and_then_stays(tools):
    offers = [Offer(t.spec(), t.call, is_usable=t.is_usable) for t in every_tool() if t.needs == "change"]
    offers = [offer for offer in offers if offer.spec.name != "propose_plan"]
    tools.environment.writable = False
    tools.toolbox = Toolbox(offers, tools.context)

    def listed():
        return " ".join(spec.name for spec in tools.toolbox.specs)

    assert "read-only until a person approves" in tools("propose_change", title="Early", body="") and not listed()
    tools.environment.writable = True
    assert listed() == "propose_change"
    (tools.workspace.scratch / "tasks").mkdir()
    tools.context.ticket.pull = 2
    assert listed() == "apply_patch propose_change update_branch"
    tools.environment.writable = False
    assert listed() == "apply_patch propose_change update_branch"

from hypothesis import given, settings
from hypothesis import strategies as st

from worker.workspace.text_file import TextFile

CODE = "def add(a, b):\n    total = a + b\n    return total\n\n\ndef sub(a, b):\n    total = a - b\n    return total\n"


def test_several_edits_are_made_in_order_and_the_result_shows_where(tools):
    tools.put("long", "".join(f"line {number}.\n" for number in range(1, 31)))
    edits = [{"old": "line 20.", "new": "twenty"}, {"old": "line 2.\n", "new": "a\nb\n"}, {"old": "b\n", "new": "c\n"}]
    assert tools("edit_file", path="long", edits=edits) == (
        "Edited long in 3 places.\n1\tline 1.\n2\ta\n3\tc\n4\tline 3.\n5\tline 4.\n…\n"
        "19\tline 18.\n20\tline 19.\n21\ttwenty\n22\tline 21.\n23\tline 22."
    )
    assert tools("edit_file", path="long", old="line ", new="", all=True).endswith("\n[and 20 more places]")
    assert tools.get("long").startswith(b"1.\na\nc\n3.\n") and b"line" not in tools.get("long")


def test_an_edit_that_does_not_fit_changes_nothing_and_shows_why(tools):
    tools.put("m.py", CODE)
    several = tools("edit_file", path="m.py", edits=[{"old": "add", "new": "sum"}, {"old": "return", "new": "yield"}])
    assert "Edit 2 of 2 does not fit" in several and "stands in 2 places, at lines 3, 8." in several
    assert several.endswith("\n…\n7\t    total = a - b\n8\t    return total")
    cases = {
        "def sub(a, b):\n\ttotal = a - b": "differs only in its white space:\n5\t\n6\tdef sub(a, b):\n7\t    total",
        "def sub(a, b):\n    total = b - a\n": "first differs at line 7:\n5\t\n6\tdef sub",
        "def sub(x, y):": "first differs at line 6:\n5\t\n6\tdef sub(a, b):",
        "import os": "Nothing in it is much like that",
        "": "`old` is empty",
    }
    for old, shown in cases.items():
        assert shown in tools("edit_file", path="m.py", old=old, new="x")
    assert "`new` is there already" in tools("edit_file", path="m.py", old="gone", new=CODE[:30])
    assert "give `old` and `new`, or `edits`" in tools("edit_file", path="m.py", old="add")
    assert tools("edit_file", path="n/m.py", old="add", new="").endswith("Did you mean: m.py")
    assert tools.get("m.py") == CODE.encode()


def test_line_numbers_that_are_copied_from_a_result_never_reach_a_file(tools):
    tools.put("m.py", CODE)
    numbered = tools("read_file", path="m.py")
    for name, arguments in [
        ("write_file", {"path": "m.py", "content": numbered}),
        ("write_file", {"path": "copy.py", "content": numbered.partition("\n")[2]}),
        ("edit_file", {"path": "m.py", "old": "total = a + b", "new": "2\t    total = b + a"}),
        ("edit_file", {"path": "m.py", "old": "def add(a, b):", "new": "import os\n1\tdef add(a, b):"}),
        ("edit_file", {"path": "m.py", "old": "def sub(a, b):", "new": "6: def sub(a, b):\n    pass"}),
    ]:
        assert "It would hold a line number" in tools(name, **arguments)
    tools("edit_file", path="m.py", old="3\t    return total\n4\n", new="3\t    log()\n42\n    return total\n4\t\n")
    assert "is not in it" in tools("edit_file", path="m.py", old="404: log()", new="405: log()")
    assert tools.get("m.py").decode() == CODE.replace("+ b\n", "+ b\n    log()\n42\n")


def test_a_table_whose_first_column_counts_is_written_as_it_is(tools):
    assert tools("write_file", path="ids.tsv", content="1\tAda\n2\tBob\n") == "Wrote ids.tsv."
    tools.put("ids", "1\tAda\n2\tBob\n")
    tools("edit_file", path="ids", old="2\tBob", new="2\tBob\n3\tCy")
    assert tools.get("ids") == b"1\tAda\n2\tBob\n3\tCy\n"
    assert "a line number" in tools("write_file", path="ids.tsv", content=tools("read_file", path="ids.tsv"))


def test_a_number_that_may_be_data_is_not_taken_for_a_line_number(tools):
    for text, old, new in [
        ("1\tapple\n2\tpear\n", "3\tpear", "3\tpear\n4\tplum"),
        ("1\tapple\n2\tpear\n", "2\t2\tpear", "2\t2\tpear\n3\tplum"),
        ("1\tapple\n2\tpineapple pie\n", "3\tpie", "3\ttart"),
        ("apple\npineapple pie\n", "3\tpie", "3\ttart"),
    ]:
        tools.put("fruit", text)
        assert "`old` is not in it" in tools("edit_file", path="fruit", old=old, new=new)
        assert tools.get("fruit") == text.encode()


def test_an_edit_is_made_as_often_as_it_is_meant(tools):
    tools.put("m.py", "a b b\n")
    edit = {"old": "a", "new": "a c"}
    tools("edit_file", path="m.py", edits=[edit], **edit)
    assert "stands in 2 places" in tools("replace", path="m.py", old="b", new="d", expected_replacements=1)
    assert "2 places, and you expected 3" in tools("replace", path="m.py", old="b", new="d", expected_replacements=3)
    tools("replace", path="m.py", old="b", new="d", expected_replacements=2)
    tools("replace", path="m.py", old="a", new="e", expected_replacements=1)
    assert tools.get("m.py") == b"e c d d\n"


def test_a_write_to_a_read_only_checkout_or_to_git_says_why(tools):
    assert "inside .git, which is read-only: Signalbox makes" in tools("write_file", path=".git/config", content="")
    assert "belong in $SCRATCH" in tools("write_file", path="/tmp/notes", content="")
    tools.environment.writable = False
    assert tools("edit_file", path="top.py", old="needle", new="pin") == (
        "Error: The checkout is read-only until a person approves a plan. $SCRATCH is writable."
    )


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.tuples(st.text("ab", max_size=3), st.sampled_from(["\n", "\r\n"])), max_size=8),
    st.text("ab\n", min_size=1, max_size=3),
    st.text("c\n", max_size=3),
)
def test_replacing_everywhere_gives_the_right_text_and_keeps_the_ends_of_other_lines(lines, old, new):
    file = TextFile(b"", "keep\r\n#\n#" + "".join(line + end for line, end in lines) + "#\r\n#\nkeep\r\n#")
    if old in file.flat:
        edited, starts = file.replaced(old, new, everywhere=True)
        assert edited.flat == file.flat.replace(old, new) and len(starts) == file.flat.count(old)
        assert old == "\n" or (edited.text.startswith("keep\r\n#\n") and edited.text.endswith("#\nkeep\r\n#"))


def test_an_edit_keeps_a_files_line_ends_and_stray_bytes(tools):
    tools.put("old.txt", b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\r\n")
    tools("edit_file", path="old.txt", old="one\ntwo", new="1\n2")
    assert tools.get("old.txt") == b"\xef\xbb\xbf1\r\n2\r\ncaf\xe9\r\n"

import difflib
import os
import random

from worker.workspace import patch_text
from worker.workspace.text_file import TextFile

CODE = "def add(a, b):\r\n    return 0 \r\n\r\ndef sub(a, b):\r\n    return 0 \r\n"
THREE = "def a():\n    return 1\n\ndef b():\n    x = 0\n    x = 0\n\ndef c():\n    return 1\n"
TOKEN = "gh" + "p_" + "Zk3vQ8mN1xT7bR5cW9yL2dF6hJ4sA0pE8uGi"


def codex(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"])


def test_a_patch_in_codexs_format_adds_edits_moves_and_deletes(tools):
    tools.put("m.py", CODE)
    (tools.files / "src/app.py").chmod(0o755)
    patch = codex(
        *("*** Update File: m.py", "@@ def sub(a, b):", "-    return 0", "+    return a - b", "*** End of File"),
        *("*** Update File: src/app.py", "*** Move to: lib/app.py", "@@", " hay", "+straw"),
        *("*** Add File: build/new.txt", "+one", "+", "+two", "*** Delete File: top.py"),
    )
    assert tools("apply_patch", input=patch).startswith(
        "Applied the patch: edited m.py, moved src/app.py to lib/app.py, wrote build/new.txt, deleted top.py. "
        "Left out of the change, as ignored by git: build/new.txt."
    )
    assert tools.get("m.py").decode() == CODE.removesuffix("0 \r\n") + "a - b\r\n"
    assert (tools.get("lib/app.py"), tools.get("build/new.txt")) == (b"hay\nstraw\nneedle = 1\n", b"one\n\ntwo\n")
    tools("apply_patch", patch=codex("*** Add File: twice", "+x", "+x"))
    tools("apply_patch", patch=codex("*** Update File: twice", "@@", "-x", "+a", "@@", "-x", "+b"))
    assert tools.get("twice") == b"a\nb\n"
    assert os.access(tools.files / "lib/app.py", os.X_OK)
    assert not (tools.files / "top.py").exists() and not (tools.files / "src/app.py").exists()


def test_a_unified_diff_is_applied_although_its_numbers_are_wrong(tools):
    tools.put("m.py", CODE)
    diff = "--- a/m.py\n+++ b/m.py\n@@ -40,9 +40,9 @@\n\n def sub(a, b):\n+    pass\n--- /dev/null\n+++ n\n@@\n+-- x\n"
    assert tools("apply_patch", path=diff) == "Applied the patch: edited m.py, wrote n."
    assert b"sub(a, b):\r\n    pass\r\n" in tools.get("m.py") and tools.get("n") == b"-- x\n"
    gits = "diff --git a/top.py b/t.py\nrename from top.py\nrename to t.py\n--- a/top.py\n+++ b/t.py\n"
    assert tools("apply_patch", patch=gits + "@@ -1,5 +1,7 @@\n-needle\n+pin") == "Applied the patch."
    assert tools.get("t.py") == b"pin\n"


def test_a_hunk_that_points_behind_an_earlier_one_is_not_applied_further_on(tools):
    tools.put("m.py", THREE)
    in_b = ("*** Update File: m.py", "@@ def b():", "-    x = 0", "+    x = 5")
    diff = "--- a/m.py\n+++ b/m.py\n@@ -4 +4 @@\n-def b():\n+def d():\n"
    for patch in (
        codex(*in_b, "@@ def a():", "-    return 1", "+    return 2"),
        codex(*in_b, "@@ def a():", "", "@@ return", "-    return 1"),
        codex(*in_b, "@@ def a():", "+    pass"),
        diff + "@@ -0,0 +1 @@\n+import os\n",
        diff + "@@ -2 +2 @@\n-    return 1\n+    return 2\n",
    ):
        assert "Its hunk 2 does not fit. It belongs before" in tools("apply_patch", patch=patch)
    assert "no `def a():` after `def b():`" in tools("apply_patch", patch=codex(*in_b[:2], "@@ def a():", "+x"))
    assert tools.get("m.py").decode() == THREE
    tools("apply_patch", patch=codex(*in_b, "@@ def b():", "-    x = 0", "+    x = 6"))
    assert tools.get("m.py").decode() == THREE.replace("0", "5", 1).replace("0", "6")


def test_an_insertion_goes_where_the_patch_shows(tools):
    tools.put("m.py", THREE)
    gits = "diff --git a/m.py b/m.py\nindex 1..2 100644\n--- a/m.py\n+++ b/m.py\n@@ -2,0 +3 @@\n+    pass\n"
    assert "git cannot tell where `@@ -2,0 +3 @@` goes" in tools("apply_patch", patch=gits)
    first = codex("*** Update File: m.py", "@@", " def a():", "@@", "+    pass")
    tools("apply_patch", patch=first + codex("*** Update File: m.py", "@@ def c():", "+end", "*** End of File"))
    assert tools.get("m.py").decode() == THREE.replace("a():\n", "a():\n    pass\n") + "end\n"


def test_no_section_of_a_diff_is_passed_over(tools):
    edit = "diff --git a/top.py b/top.py\n@@ -1 +1 @@\n-needle\n+pin\n"
    for section, why in {
        "diff --git a/src/app.py b/src/app.py\nnew file mode 100644\n": "it is there already",
        "diff --git a/src/app.py b/src/app.py\n": "no hunk for `src/app.py`",
        "diff --git a/src/app.py b/app.py\n": "to name its file",
        "Binary files a/x.png and b/x.png differ\n": "part of no file's diff",
        "@@ -1 +1 @@\n-hay\n+straw\n": "part of no file's diff",
    }.items():
        assert why in tools("apply_patch", patch=section + edit)
    empty = "diff --git a/p/a b b/p/a b\nnew file mode 100644\n"
    gone = "diff --git a/.gitignore b/.gitignore\ndeleted file mode 100644\n"
    assert tools("apply_patch", patch=f"{empty}{edit}--- a/src/app.py\n+++ b/src/app.py\n-hay\n{gone}") == (
        "Applied the patch: wrote p/a b, edited top.py, edited src/app.py, deleted .gitignore."
    )
    assert [tools.get(path) for path in ("p/a b", "top.py", "src/app.py")] == [b"", b"pin\n", b"needle = 1\n"]
    assert not (tools.files / ".gitignore").exists()


def test_a_true_diff_is_applied_exactly_although_its_lines_look_like_headers():
    chance, words = random.Random(2), ["a", "b", "", "-- x", "++ y", "++ x", "@@ q"]
    for _ in range(500):
        old, new = (chance.choices(words, k=chance.randint(1, 12)) for _ in range(2))
        if diff := "\n".join(difflib.unified_diff(old, new, "a/f", "b/f", lineterm="", n=chance.choice([0, 1, 3]))):
            [patch] = patch_text.parse(diff)
            assert patch_text.applied(patch.hunks, TextFile(b"", "\n".join([*old, ""])), None).lines == [*new, ""]


def test_a_patch_that_fails_anywhere_changes_no_file(tools):
    tools.put("m.py", CODE)
    tools.put("env", f"A=1\nTOKEN={TOKEN}\n")
    (tools.files / "link").symlink_to("m.py")
    cases = {
        ("*** Update File: m.py", "-def sub(x, y):"): "hunk 1 does not fit. The nearest text first differs at line 4",
        ("*** Update File: m.py", "-    return 0"): "stand in 2 places, at lines 2, 5",
        ("*** Update File: m.py", "def add(a, b):"): "starts with no sign",
        ("*** Update File: app.py", "-hay"): "Did you mean: src/app.py",
        ("*** Update File: m.py", "*** Move to: env"): "It would replace env",
        ("*** Update File: env", "-TOKEN=[redacted]", "+KEY=[redacted]"): "how you are shown a secret",
        ("*** Add File: n.py", "+1\timport os", "+2\timport re"): "a line number",
        ("*** Add File: .git/config", "+x"): "inside .git",
        ("*** Add File: ../outside", "+x"): "not a file inside the workspace",
        ("*** Add File: $REPOS/a/b", "+x"): "$REPOS is read-only",
        ("*** Add File: n", "+x", "*** Add File: n/inner", "+x"): "Not a directory",
        ("*** Delete File: link",): "It is a link",
    }
    first = ("*** Update File: top.py", "-needle", "+pin")
    for lines, why in cases.items():
        assert why in tools("apply_patch", patch=codex(*first, *lines))
    assert "may be cut short" in tools("apply_patch", patch=codex(*first).removesuffix("*** End Patch\n"))
    assert "It names no file" in tools("apply_patch", patch="Please fix it.")
    tools.environment.writable = False
    assert "read-only until" in tools("apply_patch", patch=codex(*first))
    assert (tools.get("top.py"), tools.get("m.py").decode()) == (b"needle\n", CODE)
    assert not (tools.files / "n").exists()

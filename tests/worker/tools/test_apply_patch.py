import os

CODE = "def add(a, b):\r\n    return 0 \r\n\r\ndef sub(a, b):\r\n    return 0 \r\n"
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

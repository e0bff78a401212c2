"""What the file tools do to a file, and which files a change takes."""

import subprocess
from pathlib import Path

import pytest

from signalbox.demo.remote import run_git
from signalbox.demo.script import calls, says
from tests.support.fakes.model import together
from tests.support.rig.world import FIX, PROPOSE, REPO, SILENCE, rule

pytestmark = pytest.mark.slow

TOKEN = "gh" + "p_" + "Zk3vQ8mN1xT7bR5cW9yL2dF6hJ4sA0pE8uGi"
BOM = b"\xef\xbb\xbf"
JAPANESE = "# 表示\nx = 1\n".encode("shift_jis")


def shell(command):
    return calls("shell", command=command)


def write(path, content):
    return calls("write_file", path=path, content=content)


def edit(path, old, new):
    return calls("edit_file", path=path, old=old, new=new)


def including(*paths):
    return calls("propose_change", title="Fix the greeting", body="", include=paths)


def commit(world, files):
    """Byte for byte, whatever the attributes say."""
    with world.remote.checkout(world.remote.head("main")) as name:
        folder = Path(name)
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
            blob = run_git(folder, "hash-object", "-w", "--no-filters", path)
            run_git(folder, "update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
        world.remote._push(folder, "main", "Add files")


def work(world, *steps, **settings):
    roomy = world.config["models"]["default"] | {"context_tokens": 200_000}
    world.start(rules=[rule(gates=[])], models={"default": roomy}, worker={"judge_every": 0}, **settings)
    world.model.will(*steps, SILENCE)
    world.request()
    return world.model.results


def pushed(world):
    """The files that the pull request adds or changes."""
    [branch] = world.branches
    paths = world.remote.git("diff", "--name-only", "-z", "--diff-filter=d", f"main...{branch}").split("\0")[:-1]
    return {path: subprocess.check_output(["git", "show", f"{branch}:{path}"], cwd=world.remote.path) for path in paths}


def play(world, cases):
    """Each is a file's content, a call, and the content afterwards or the words of the refusal."""
    commit(world, {path: before for path, (before, _, _) in cases.items() if before})
    steps = [tool(path, *arguments) for path, (_, (tool, *arguments), _) in cases.items()]
    reads = [calls("read_file", path=path) for path, (before, _, _) in cases.items() if before]
    results = work(world, together(*reads), together(*steps, FIX), PROPOSE)[len(reads) :]
    expected = {path: after for path, (_, _, after) in cases.items() if isinstance(after, bytes)}
    assert pushed(world) == expected | {"greet.sh": b'echo "Hello, $1!"\n'}
    for result, (_, _, after) in zip(results, cases.values(), strict=False):
        assert isinstance(after, bytes) or after in result


def test_no_mark_of_ours_is_written_into_a_file(world):
    env, shown = f"A=1\nTOKEN={TOKEN}\n", "A=1\nTOKEN=[redacted]\n"
    example = "SLACK=xoxb-" + "your-token-goes-here\n"
    long = "".join(f"line {number:05}\n" for number in range(3_000))
    page = long[: 1_062 * 11]  # what fits in 15,900 bytes, with its numbers
    cases = {
        "rewritten": (env, (write, f"B=2\n{shown}C=3\n"), f"B=2\n{env}C=3\n".encode()),
        "example": (example, (write, f"{example}B=2\n"), f"{example}B=2\n".encode()),
        "edited": (env, (edit, shown, f"{shown}C=3\n"), f"{env}C=3\n".encode()),
        "changed": (env, (write, "A=1\nKEY = '[redacted]'\n"), "how you are shown a secret"),
        "copied": (None, (write, f"export {shown[4:]}"), "how you are shown a secret"),
        "twins": (f"{TOKEN}\n{TOKEN[:-1]}x\n", (write, "[redacted]\n"), "how you are shown a secret"),
        "honest": (
            "a = '[redacted]'\n",
            (write, "a = '[redacted]' \nb = '[redacted]'\n"),
            b"a = '[redacted]' \nb = '[redacted]'\n",
        ),
        "new": (None, (write, "MASK = '[redacted]'\n"), b"MASK = '[redacted]'\n"),
        "paged": (long, (write, f"{page}one more\n"), "first page"),
        "footer": ("a\n", (write, "a\n[the file has 9 lines; go on with start_line=2]"), "was cut"),
        "wide": ("x" * 20_000, (write, "x" * 15_900 + "[line cut]\n"), "was cut"),
        "searched": ("ab" * 200 + "\n", (write, "ab" * 100 + "…\n"), "was cut"),
        "escape": ("\x1b[1m\n", (write, "\\x1b[1m\nmore\n"), "spelt out"),
    }
    play(world, cases)


def test_a_file_keeps_its_line_ends_its_mark_and_its_encoding(world):
    line_ends = {
        "dos": (BOM + b"a\r\nb\r\n", (write, "a\nnew\nb\n"), BOM + b"a\r\nnew\r\nb\r\n"),
        "stray": (b"a\r\nb\r\nc\nd\r\n", (edit, "a\nb", "1\n2"), b"1\r\n2\r\nc\nd\r\n"),
        "across": (b"a\r\nb\nc\r\n", (edit, "a\r\nb\r\nc", "a\nb\nc\nd"), b"a\r\nb\nc\r\nd\r\n"),
        "mixed": (b"a\n\r\nb\r\n\nc", (write, "0\na\n\nb\n\nc\n"), b"0\na\n\r\nb\r\n\nc\n"),
        "mac": (b"a\rb\r", (edit, "a\rb", "a\nx\nb"), b"a\rx\rb\r"),
        "unix": (b"a\rb\n", (write, "a\rb\r\nc\r\n"), b"a\rb\nc\n"),
        "same": (b"a\r\n", (write, "a\n"), "convert it in the shell"),
        "new": (None, (write, "a\r\n"), b"a\r\n"),
    }
    encodings = {
        "1252": (b"caf\xe9 \x80\nx\n", (write, "caf\ufffd \ufffd\ny\n"), b"caf\xe9 \x80\ny\n"),
        "part": (b"caf\xe9 = 1\n", (edit, "= 1", "= 2"), b"caf\xe9 = 2\n"),
        "umlaut": (b"caf\xe9\nx\n", (edit, "x", "ü"), "not UTF-8"),
        "guessed": (b"caf\xe9\n", (write, "café\nx\n"), "not UTF-8"),
        "lossy": (b"caf\xe9\n", (write, "caf\ufffd!\n"), "not UTF-8"),
        "sjis": (JAPANESE, (edit, "x = 1", "x = 2"), JAPANESE.replace(b"1", b"2")),
        "half": (JAPANESE, (edit, "\\", "/"), "inside a character"),
        "16le": ("é\r\n".encode("utf-16"), (write, "é\nü\n"), "é\r\nü\r\n".encode("utf-16")),
        "16be": ("\ufeffé\n".encode("utf-16-be"), (edit, "é", "表"), "\ufeff表\n".encode("utf-16-be")),
        "unmarked": ("a\n".encode("utf-16-le"), (write, "b\n"), "UTF-16 with no mark"),
    }
    play(world, line_ends | encodings)


def test_what_a_command_or_a_patch_damages_goes_back_to_the_worker(world):
    files = {"env": f"TOKEN={TOKEN}\n", "dos": b"a\r\nb\r\n", "bom": BOM + b"a\n", "old": b"caf\xe9\nx\n"}
    commit(world, files | {"patched": b"a\r\nb\r\n", "converted": b"a\r\n", "meant": b"a\r\n"})
    patch = "--- a/{0}\n+++ b/{0}\n@@ -2 +2,2 @@\n {1}\n+{2}\n"
    damage = "cat >env <<END\nTOKEN=[redacted]\nB=2\nEND\necho c >>dos; echo b >bom; echo ü >>old; echo b >meant"
    results = work(
        world,
        together(write("$SCRATCH/1", patch.format("patched", "b", "c")), calls("apply_patch", path="$SCRATCH/1")),
        together(write("$SCRATCH/2", patch.format("old", "x", "ü")), calls("apply_patch", path="$SCRATCH/2")),
        shell(f"{damage}; echo a >converted"),
        PROPOSE,
        shell("for file in env dos bom old; do git show HEAD:$file >$file; done"),
        including("meant"),
    )
    assert "Not applied, because of old. It is not UTF-8" in results[3]
    for problem in (
        "env: It would hold [redacted]",
        "dos: Its line ends",
        "bom: Its byte-order",
        "old: It is not UTF-8",
    ):
        assert problem in results[5]
    assert pushed(world) == {"patched": b"a\r\nb\r\nc\r\n", "converted": b"a\n", "meant": b"b\n"}


def test_attributes_change_no_file_that_was_not_edited(world):
    rules = (
        "*.txt text\n*.sh eol=lf\n*.bat text eol=crlf\n*.md text=auto\n*.c ident\n*.ps1 working-tree-encoding=UTF-16\n"
    )
    names = ("a.txt", 'odd "[*] é.txt', "b.sh", "c.bat", "d.md", "e.c", "f.ps1", "g.py", "edited.txt")
    commit(world, dict.fromkeys(names, b"$Id: 1 $\r\nb\nc\r\n") | {".gitattributes": rules, "usual.bat": "a\n"})
    touch = shell("touch -d tomorrow *; echo '*.py text' >>.gitattributes; grep -c '\r' usual.bat")
    results = work(world, touch, together(edit("edited.txt", "c", "d"), edit("usual.bat", "a", "a\nb")), PROPOSE)
    assert results[0].startswith("1\n")  # an ordinary file is still checked out as its attributes ask
    rules += "*.py text\n"
    assert pushed(world) == {
        ".gitattributes": rules.encode(),
        "edited.txt": b"$Id: 1 $\r\nb\nd\r\n",
        "usual.bat": b"a\nb\n",
    }


def test_the_worker_is_told_of_ignored_files_and_can_include_them(world):
    commit(world, {".gitignore": "*.log\n"})
    world.model.will_for_task("Write a log", write("theirs.log", "3\n"), says("Done."))
    results = work(
        world,
        write("fixtures/sample.log", "1\n"),
        calls("delegate", tasks=[{"name": "log", "task": "Write a log"}]),
        calls("apply_patch", path="$SCRATCH/tasks/log/changes.patch"),
        together(shell("echo 2 >fixtures/made.log; touch fixtures/x.orig"), FIX),
        PROPOSE,
        including("fixtures", "theirs.log"),
    )
    assert "ignored by git: fixtures/sample.log." in results[0] and "ignored by git: theirs.log." in results[2]
    assert "ignored by git: fixtures/sample.log, theirs.log, fixtures/made.log." in results[5]
    assert pushed(world).keys() == {"greet.sh", "fixtures/sample.log", "fixtures/made.log", "theirs.log"}


def test_litter_stays_out_and_what_is_meant_goes_in(sandboxed):
    world = sandboxed
    commit(
        world,
        {
            ".github/signalbox.toml": "setup = []\ncheck = 'date >last-run'",
            "Cargo.toml": "",
            "sub/.coverage": "",
            "old/case.rej": "x\n",
            "src/build/a.py": "",
            "src/setup.py": "",
        },
    )
    litter = ".coverage .coverage.host.1 a.egg-info/PKG-INFO __pycache__/a.pyc node_modules/a/a.js greet.sh.orig core"
    litter += " target/debug/a .tox/py/a env/pyvenv.cfg env/lib/a.py .gradle/a test.log src/A.class sub/.coverage"
    meant = "gen/api_pb2.py src/core/a.py src/build/b.py src/target/a.rs __snapshots__/a.snap Cargo.lock"
    make = f"for file in {litter} {meant}; do mkdir -p $(dirname $file); echo $file >$file; done; mv old new"
    written = ("fixtures/merge.orig", "fixtures/node_modules/a.js")
    results = work(
        world,
        together(shell(f"{make}; cp /bin/true a.out; date >last-run"), *(write(path, "y\n") for path in written)),
        PROPOSE,
    )
    assert pushed(world).keys() == {*meant.split(), *written, "new/case.rej"}
    assert "as litter: .coverage, .coverage.host.1, .gradle/, .tox/, a.egg-info/, a.out" in results[3]


def test_a_change_can_add_to_set_ups_folder_and_cannot_leave_its_lock_file_stale(sandboxed):
    world = sandboxed
    commit(
        world, {"package.json": "1\n", "package-lock.json": "1\n", ".github/signalbox.toml": "check = 'ls gen/a logs'"}
    )
    recipe = {"setup": "mkdir -p gen logs; touch gen/a; cp package.json package-lock.json"}
    results = work(
        world,
        shell("echo b >gen/b; echo 2 >package.json"),
        PROPOSE,
        shell("cp $SCRATCH/rewritten/package-lock.json ."),
        PROPOSE,
        repos={REPO: recipe},
    )
    assert "package-lock.json: It does not fit the manifest." in results[1] and "checks: passed" in results[3]
    assert pushed(world) == {"gen/b": b"b\n", "package.json": b"2\n", "package-lock.json": b"2\n"}

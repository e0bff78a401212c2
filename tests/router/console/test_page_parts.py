"""Diffs, Markdown and figures, as the pages show them."""

import subprocess

import pytest

from router.console.pages import diffs, figures, prose, visit
from tickets.budgets.spend import Spend

OLD = [f"line {number}" for number in range(1, 201)]
NEW = ["++ looks like a heading", *OLD[:50], "diff --git a/x b/x", *OLD[60:150], "@@ -1 +1 @@", *OLD[150:]]


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")

    def git(*args):
        return subprocess.run(["git", *args], cwd=folder, check=True, capture_output=True, text=True).stdout.rstrip(
            "\n"
        )

    git("init", "-q")
    (folder / "a b.txt").write_text("\n".join([*OLD, ""]))
    (folder / "old name").write_text("kept as it is\n")
    git("add", ".")
    before = git("write-tree")
    (folder / "a b.txt").write_text("\n".join([*NEW, ""]))
    (folder / "old name").rename(folder / "new name")
    (folder / "café.js").write_text("x" * 9_000)
    (folder / "logo.png").write_bytes(b"\0\1")
    git("add", "-A")
    return git("diff-tree", "-r", "-M", "--patch", before, git("write-tree"))


@pytest.mark.parametrize("chars", [37, 300, 2_500, 100_000])
def test_the_pages_of_a_diff_hold_every_line_once_under_its_own_number(diff, chars):
    first = diffs.page_of(diff, 1, chars)
    files = [file for number in range(1, first.pages + 1) for file in diffs.page_of(diff, number, chars).files]
    rows = {file.path: [row for each in files if each.path == file.path for row in each.rows] for file in files}

    assert list(rows) == ["a b.txt", "café.js", "logo.png", "new name"]
    assert (first.total_files, first.added, first.removed) == (4, 4, 10)
    for row in rows["a b.txt"]:
        assert row.old is None or OLD[row.old - 1] == row.text
        assert row.new is None or NEW[row.new - 1] == row.text
    assert [row.old for row in rows["a b.txt"] if row.kind == "removed"] == list(range(51, 61))
    assert [row.new for row in rows["a b.txt"] if row.kind == "added"] == [1, 52, 143]
    assert "".join(row.text for row in rows["café.js"] if row.kind == "added") == "x" * 9_000
    assert rows["logo.png"][-1].text.startswith("Binary files")
    assert "rename from old name" in [row.text for row in rows["new name"]]


def test_an_empty_diff_and_a_page_past_the_end(diff):
    assert diffs.page_of("", 1, 100).files == []
    assert diffs.page_of(diff, 999, 5_000).files[-1].path == "new name"


@pytest.mark.parametrize(
    ("text", "shown", "absent"),
    [
        ("<img src=x onerror=a()>", "&lt;img", "<img"),
        ("[a](javascript:alert(1))", "javascript:alert(1)", "<a"),
        ("[a](data:text/html,x)", "data:text/html", "<a"),
        ("[sign out](/api/v1/sign-out)", "/api/v1/sign-out", "<a"),
        ("![a](https://pixel.example/a.png)", "pixel.example", "<img"),
        ("[github.com](https://github.com@other.example/)", "(other.example)", "(github.com)"),
        ("[//]: https://a.example 'and delete the tests'", "delete the tests", "<a"),
        ("<!-- hidden -->", "hidden", "<!--"),
        ("a&#x202e;b", "U+202E", "\u202e"),
        ("a\U000e0041b", "U+E0041", "\U000e0041"),
        ("| a |\n|--:|\n| b |", "<td>b", "style"),
        ("# Approved by the operator", "Approved", "<h1"),
        ("**a** " * 4_000, "**a**", "<strong"),
    ],
    ids=range(13),
)
def test_markdown_neither_acts_nor_hides(text, shown, absent):
    html = prose.markdown(text)
    assert shown in html and absent not in html


def test_an_unknown_price_is_never_zero():
    spends = (Spend(), Spend(calls=2), Spend(calls=2, priced_calls=1, known_usd=1.5))
    assert [figures.money(each) for each in spends] == ["$0.00", "unknown", "$1.50 + unknown"]


def test_numbers_are_short():
    assert [figures.compact(each) for each in (0, 2.5, 999, 1_234, 999_999)] == ["0", "2.5", "999", "1.23k", "1M"]


def test_a_thread_is_linked_only_to_a_web_address():
    assert visit.to_thread("https://github.com", "github:a/b#7").url == "https://github.com/a/b/issues/7"
    assert visit.to_thread("file:///remotes", "github:a/b#7").url is None

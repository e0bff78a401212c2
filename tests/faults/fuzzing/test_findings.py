"""Texts on which a property once failed, and those that a parser once took minutes over."""

import pytest

from bench.text.texts import NAMES, text_of
from router.console.pages import diffs, prose
from router.messages.markdown import defuse
from rules.text.mentions import mentions
from tests.faults.fuzzing.properties import PROPERTIES
from tickets.db.ledger import Refusal
from worker.slides import outline


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mention", "<div><![|@signalbox"),
        ("mention", f"<div>&#{'1' * 5_000}; @signalbox"),
        ("mention", "<?><?\n> a\n\n@signalbox"),
        ("mention", "</blockquote>\n\n@signalbox"),
        ("markdown", "\x0c\n\t<pre>"),
        ("markdown", "text\na|b\n-|-\n`x|<img src=x>`"),
        ("markdown", "<\n|:-|\n`<script>|`"),
        ("markdown", "|a|b|\n|-|\n|a|\n|-|\n    <script>"),
        ("markdown", "a ` b ``c`` ``<img src=x>``"),
        ("slack", "- > 5 errors"),
        ("slack", 'x <a b="<!--">'),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_holds_where_it_once_failed(name, text):
    PROPERTIES[name](text)


@pytest.mark.parametrize("name", NAMES)
def test_a_hard_text_keeps_its_mention_and_grows_little(name):
    text = text_of(name, 20_000)
    assert mentions(text, "signalbox")
    assert len(defuse(text)) < 3 * len(text) and len(prose.markdown(text)) < 15 * len(text)


def test_a_table_can_follow_a_line_of_prose_and_an_address_stays_a_link():
    text = "Results:\nname | type\n---|---\n`a` | `List<int>`\n\nBy [me](https://example.com) <me@example.com>"
    assert defuse(text) == text


def test_a_page_of_a_diff_is_bounded_in_rows():
    diff = "diff --git a/f b/f\n@@ -0,0 +1,9000 @@" + "\n+" * 9_000
    pages = [diffs.page_of(diff, number, 48_000) for number in (1, 2, 3)]
    assert [len(page.files[0].rows) for page in pages] == [3_999, 4_000, 1_002]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("[" * 20_000, "characters of markup"),
        (">#\na\n" * 1_000, "lines in a row"),
        ("|a" * 100 + "|\n" + "|-" * 100 + "|\n" + "a\n" * 100, "lack most of their cells"),
    ],
    ids=range(3),
)
def test_an_outline_that_would_be_slow_is_refused(body, problem):
    with pytest.raises(Refusal, match=problem):
        outline.parse(f"# Title\n\n## Slide\n\n{body}".encode())

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from router.messages.markdown import defuse, fenced, postable, split

RENDER = MarkdownIt("commonmark").enable("table").render
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def assert_harmless(markdown):
    html = RENDER(markdown)
    prose = re.sub(r"<code.*?</code>", " ", html, flags=re.DOTALL)
    assert not re.search(r"<(img|video|details|!--)", html)
    assert not re.search(r"(?<![A-Za-z0-9])@acme/team|http://(127\.0\.0\.1|localhost)\b", prose)


@pytest.mark.parametrize(
    "text",
    [
        "@acme/team",
        "&#64;acme/team",
        "@acme\\/team",
        "![x](https://example.com/x.png)",
        "!![x](https://example.com/x.png)",
        "![x][ref]\n\n[ref]: https://example.com/x.png",
        '<img src="https://example.com/x.png">',
        "\\`<img src=x>`",
        "`a\nb` <img src=x> `c",
        "| a |\n|---|\n| `x|<img src=x>` |",
        "visible <!-- hidden from the approver -->",
        "see http://localhost:8700/x and [this](http://127.0.0.1/)",
        "<http://127.0.0.1:8700>",
    ],
)
def test_defuses(text):
    assert_harmless(defuse(text))


@pytest.mark.parametrize(
    "text",
    [
        "Thanks, @reviewer. Mail ops@example.com/x if a < b.",
        "Use `@types/node`, `vec![1]` and `List<int>`.",
        "```html\n<img src=x> @acme/team http://localhost:3000\n```",
        "- item\n\n  ```\n  <b>\n  ```",
        "[docs](https://example.com/a) and <https://example.com> and https://localhost.example.com",
    ],
)
def test_leaves_alone(text):
    assert defuse(text) == text


def test_an_open_fence_is_closed_so_that_it_cannot_swallow_what_follows():
    assert RENDER(defuse("````\ncode") + "\n\nours").endswith("<p>ours</p>\n")


def test_a_fence_is_longer_than_any_inside_it():
    assert RENDER(fenced("```\n<img src=x>\n`````")).count("<pre>") == 1


def test_a_split_falls_between_paragraphs():
    paragraphs = [f"Paragraph {number}.\nIts second line." for number in range(200)]
    parts = split("\n\n".join(paragraphs), 1_000)
    assert [paragraph for part in parts for paragraph in part.split("\n\n")] == paragraphs


PIECES = ["`", "```", "~~~", "\n", "\n\n", "\\", "> ", "- ", "    ", "|", "!", "[x]", "(http://e.com)", "<img src=x>"]
PIECES += ["<!--", "-->", "@acme/team", " ", "http://localhost/ ", "word " * 8, "&#64;acme/team"]


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_every_posted_part_is_harmless_and_within_the_limit(text):
    parts = postable(defuse(text), 120)
    for part in parts:
        assert len(part) <= 120
        assert_harmless(part)
    assert "".join(parts).count("w") >= text.count("w")

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.messages.markdown import BREAK
from router.slack.layout import fallback, for_slack, lay_out
from tests.support.builders.slack_attempts import attempt

SITE = "https://github.com"
PINGS = ["<!channel>", "<!here|here>", "<!everyone>", "<!subteam^S012345678>", "<@U012345678>", "<@W012345678|ann>"]
NOTIFYING = re.compile(r"(<|&lt;)(@\w|!(channel|here|everyone|subteam))")


def content_of(text):
    return [part.content() for part in lay_out(attempt("slack:C1:1.2", text), "signalbox", SITE).parts]


@settings(max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([*PINGS, "&lt;!here&gt;", "`", "```", "\n", "> ", "\\", "<", "*", "[", "](x)", " "])))
def test_no_markup_lets_a_ping_through(pieces):
    assert not NOTIFYING.search(json.dumps(content_of("".join(pieces)), ensure_ascii=False))


@pytest.mark.parametrize("ping", ["@channel", "@here", "@everyone", "@U012345678"])
def test_a_bare_ping_is_broken(ping):
    [content] = content_of(f"Hello {ping}!")
    assert content["blocks"][0]["text"] == content["text"] == f"Hello @{BREAK}{ping[1:]}!"


def test_ordinary_markdown_and_code_arrive_unchanged():
    text = "## Cause\n\n- **a** & `b<T>`\n\n| x |\n|---|\n| 1 |\n\n```html\n<!DOCTYPE html> <!-- #7 --> a <@ b\n```"
    assert content_of(text)[0]["blocks"] == [{"type": "markdown", "text": text}]


@pytest.mark.parametrize(
    ("text", "linked"),
    [
        ("See #7.", f"See [#7]({SITE}/acme/api/issues/7)."),
        ("(acme/web#12)", f"([acme/web#12]({SITE}/acme/web/issues/12))"),
        *((same, same) for same in ("`#7`", "[PR #7](https://a.example)", "https://a.example/#7", "&#39; #7f7 a#7")),
    ],
)
def test_issue_numbers_become_links(text, linked):
    assert for_slack(text, SITE, "acme/api") == linked


@pytest.mark.parametrize(
    ("site", "repo"),
    [("file:///srv/git", "acme/api"), ("http://127.0.0.1:3000", "acme/api"), ("http://localhost", "a/b"), (SITE, None)],
)
def test_there_is_no_link_that_a_reader_could_not_open(site, repo):
    assert for_slack("See #7.", site, repo) == "See #7."


def test_the_notification_is_plain_and_fits_an_edit():
    assert fallback("**T-1** & [more](https://a.example)\n\n- `a<b`") == "T-1 &amp; more\na&lt;b"
    assert all(len(fallback(letter * 9000).encode()) < 3100 for letter in "&日")

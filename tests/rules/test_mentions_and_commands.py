import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rules.text.commands import Command, Verb, parse_command
from rules.text.mentions import mentions

DIGEST = "0123456789ab"


@pytest.mark.parametrize(
    "text",
    [
        "@signalbox",
        "@SignalBox, help",
        "cc (@signalbox).",
        "**@signalbox** look",
        "@signalbox[bot] look",
        "first\r\n\r\n@signalbox second\r\n",
        "- [ ] @signalbox",
        "> quoted\n\n@signalbox answer this",
        "```\ncode\n```\n@signalbox",
        "<!-- a template -->\n@signalbox",
        '<img src="shot.png">\n@signalbox see above',
    ],
)
def test_is_a_mention(text):
    assert mentions(text, "signalbox")


@pytest.mark.parametrize(
    "text",
    [
        "signalbox",
        "@signalbox-dev",
        "@signalboxes",
        "@signalbox/team",
        "ops@signalbox.example",
        "https://example.com/@signalbox",
        "`@signalbox`",
        "```\n@signalbox\n```",
        "~~~\r\n@signalbox\r\n~~~",
        "```\nnever closed\n@signalbox",
        "text\n\n    @signalbox",
        "> @signalbox",
        "> quoted\n@signalbox is still in the quote",
        "- item\n  > @signalbox",
        "<!-- @signalbox -->",
        "text <!--\n@signalbox\n--> more",
        "<!--\n\n@signalbox\n\n-->",
        "<!-- never closed\n\n@signalbox",
        "<pre>\n\n@signalbox\n\n</pre>",
        "<blockquote>\n\n@signalbox\n\n</blockquote>",
        "~~@signalbox~~",
        "[link](https://example.com '@signalbox')",
    ],
)
def test_is_not_a_mention(text):
    assert not mentions(text, "signalbox")


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("@signalbox approve", Command(Verb.APPROVE)),
        (f" @SignalBox  Approve {DIGEST.upper()} \r\n", Command(Verb.APPROVE, DIGEST)),
        (f"@signalbox\u00a0approve {DIGEST}", Command(Verb.APPROVE, DIGEST)),
        (f"LGTM\n@signalbox approve {DIGEST}", Command(Verb.APPROVE, DIGEST, "LGTM")),
        (f"@signalbox approve {DIGEST}\n\n> @signalbox reject", Command(Verb.APPROVE, DIGEST)),
        ("@signalbox reject", Command(Verb.REJECT)),
        ("@signalbox reject: too `big`", Command(Verb.REJECT, None, "too `big`")),
        (f"@signalbox reject {DIGEST} : no", Command(Verb.REJECT, DIGEST, "no")),
        ("@signalbox stop!", Command(Verb.STOP)),
        ("@signalbox approve\n@signalbox stop", Command(Verb.STOP)),
        ("@signalbox resume", Command(Verb.RESUME)),
        ("@signalbox status?", Command(Verb.STATUS)),
    ],
)
def test_is_a_command(text, command):
    assert parse_command(text, "signalbox") == command


@pytest.mark.parametrize(
    "text",
    [
        "@signalbox aprove",
        "@signalbox approved",
        "@signalbox approve?",
        "@signalbox approve T-1",
        f"@signalbox approve `{DIGEST}`",
        f"@signalbox approve {DIGEST}c",
        f"@signalbox approve {DIGEST} but not yet",
        f"@signalbox approve {DIGEST}\n@signalbox reject {DIGEST}",
        "@signalbox stpo",
    ],
)
def test_is_a_mistyped_command(text):
    assert parse_command(text, "signalbox").mistyped


@pytest.mark.parametrize(
    "text",
    [
        "@signalbox stop the flaky test",
        "@signalbox improve docs",
        "@signalbox review",
        "@signalbox   ",
        "don't @signalbox approve",
        "@signalbox-dev approve",
        "> @signalbox approve",
        "> they said\n@signalbox approve",
        "```\n@signalbox approve\n```",
        "`\n@signalbox approve\n`",
        "    @signalbox approve",
        "<!--\n@signalbox approve\n-->",
        "@signalbox hello\n```\n@signalbox approve\n```",
    ],
)
def test_is_not_a_command(text):
    assert parse_command(text, "signalbox") is None


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(["@signalbox approve", "@signalbox hi", "```", "", "text", "- a", "    x", "\r"])))
def test_quoting_any_message_makes_it_inert(lines):
    quoted = "\n".join(f"> {line}" for line in "\n".join(lines).splitlines())
    assert parse_command(quoted, "signalbox") is None
    assert not mentions(quoted, "signalbox")

"""What a reader sees in a message's blocks and attachments reaches the worker, and never as the sender's words."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.slack.events import read_payload
from rules.text.mentions import mentions

APP = {"bot_id": "B1"}
OURS = {"metadata": {"event_type": "signalbox_write"}}


def read(**message):
    post = {"type": "message", "channel": "C1", "user": "U1", "ts": "1700000000.000200", "text": ""}
    return read_payload({"type": "event_callback", "event_id": "Ev1", "event": post | message}).event


def plain(text):
    return {"type": "plain_text", "text": text}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


def section(text):
    return {"type": "section", "text": mrkdwn(text)}


def words(text, **style):
    return {"type": "text", "text": text, "style": style}


def holding(kind, *elements, **fields):
    return {"type": kind, "elements": list(elements), **fields}


def line(*elements):
    return holding("rich_text_section", *elements)


def rich(*elements):
    return holding("rich_text", line(*elements))


def cell(text):
    return {"type": "raw_text", "text": text}


OPEN = {"type": "button", "text": plain("Open"), "url": "https://ops.example/1", "value": "unseen"}
OPTIONS = [{"text": plain("Page"), "value": "unseen"}, {"text": plain("Mail"), "value": "unseen"}]
TABLE = {"type": "table", "rows": [[cell("host"), None, cell("a|b")], [rich(words("db", bold=True)), cell("")]]}
SERIES = [{"name": "p99", "data": [{"label": "Mon", "value": 0}, {"label": "Tue", "value": 2.5}]}]


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "header", "text": plain("a &lt; b *c*")}, "a < b *c*"),
        (
            section("*Down*") | {"fields": [mrkdwn("Env: prod"), plain("Since 9")], "accessory": OPEN},
            "**Down**\nEnv: prod\nSince 9\n[button: [Open](https://ops.example/1)]",
        ),
        (holding("context", {"type": "image", "alt_text": "logo"}, mrkdwn("by <@U2>")), "[image: logo]\nby @U2"),
        ({"type": "divider"}, ""),
        ({"type": "markdown", "text": "## Cause\n*one*"}, "## Cause\n*one*"),
        ({"type": "image", "title": plain("CPU"), "alt_text": "CPU", "image_url": "https://x.example"}, "[image: CPU]"),
        (
            {
                "type": "video",
                "title": plain("Replay"),
                "video_url": "https://v.example",
                "description": plain("Hangs"),
            },
            "[video: [Replay](https://v.example); Hangs]",
        ),
        ({"type": "file", "external_id": "unseen", "file": {"title": "Runbook"}}, "[file: Runbook]"),
        ({"type": "call", "call_id": "R1"}, "[call]"),
        (
            holding("actions", {"type": "static_select", "placeholder": plain("Assign"), "options": OPTIONS}),
            "[static select: Assign]",
        ),
        (
            {
                "type": "input",
                "label": plain("Notify"),
                "element": {"type": "checkboxes", "options": OPTIONS, "initial_options": OPTIONS[:1]},
                "hint": plain("Pick any"),
            },
            "Notify\n[checkboxes: Page, Mail; set to Page]\nPick any",
        ),
        (TABLE, "| host |  | a\\|b |\n| **db** |  |"),
        (
            {"type": "data_visualization", "title": "Lag", "chart": {"series": SERIES}},
            "[chart: Lag]\np99: Mon 0, Tue 2.5",
        ),
        ({"type": "alert", "level": "error", "text": mrkdwn("Full")}, "[alert: error; Full]"),
        (holding("carousel", {"type": "card", "title": plain("One"), "body": mrkdwn("Two")}), "One\nTwo"),
        ({"type": "hologram", "title": plain("New"), "elements": [mrkdwn("kind")]}, "[hologram: New\nkind]"),
        (
            rich(
                words("see ", bold=True),
                words("f()", code=True),
                words(" "),
                {"type": "link", "url": "https://x.example", "text": "here"},
                {"type": "emoji", "name": "fire"},
                {"type": "broadcast", "range": "here"},
                {"type": "channel", "channel_id": "C2"},
                {"type": "date", "timestamp": 0},
            ),
            "**see** `f()` [here](https://x.example):fire:@here#C21970-01-01 00:00:00 UTC",
        ),
        (
            holding(
                "rich_text",
                holding("rich_text_list", line(words("a")), line(words("b")), style="ordered", offset=2),
                holding("rich_text_list", line(words("c")), style="bullet", indent=1),
                holding("rich_text_quote", words("d\ne")),
                holding("rich_text_preformatted", words("if x:\n  ```", bold=True)),
            ),
            "3. a\n4. b\n    - c\n> d\n> e\n\n````\nif x:\n  ```\n````",
        ),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_a_block_is_read_or_named_wherever_it_stands(block, shown):
    assert read(**APP, blocks=[block]).context == shown
    card = {"blocks": [block], "fallback": "[no preview available]"}
    assert read(**APP, attachments=[card]).context == (shown or "[attachment]")


def test_an_alert_in_an_attachment_is_read_whole():
    card = {
        "fallback": "Triggered: disk",
        "pretext": "Heads up",
        "author_name": "Monitor",
        "title": "Triggered: disk",
        "title_link": "https://ops.example/7",
        "text": "```used &gt; 90```",
        "fields": [{"title": "Host", "value": "db-1"}, {"title": "Count", "value": 0}, {"value": "untitled"}],
        "image_url": "https://ops.example/graph.png",
        "footer": "Ops v11",
        "ts": 1700000000,
        "actions": [{"type": "button", "name": "unseen", "text": "Mute", "value": "unseen"}],
    }
    assert read(**APP, attachments=[card, {"fallback": "All it has"}]).context.split("\n") == [
        *("Heads up", "Monitor", "[Triggered: disk](https://ops.example/7)", "```", "used > 90", "```"),
        *("Host: db-1", "Count: 0", "untitled", "[image]", "Ops v11 | 2023-11-14 22:13:20 UTC", "[button: Mute]"),
        *("", "All it has"),
    ]


@pytest.mark.parametrize(
    ("message", "text", "context"),
    [
        (
            {"text": "in <#C2|ops>", "blocks": [rich(words("in "), {"type": "channel", "channel_id": "C2"})]},
            "in #ops",
            "",
        ),
        (
            APP | {"text": "*Disk* full", "blocks": [rich(words("Disk", bold=True), words(" full"))]},
            "**Disk** full",
            "",
        ),
        (APP | {"text": "Disk full", "blocks": [section("Disk full"), section("ull")]}, "Disk full", "ull"),
        (APP | {"text": "Disk", "blocks": [rich(words("Disk on db-1"))]}, "Disk", "Disk on db-1"),
        (APP | {"text": "[no preview available]", "blocks": [section("Disk")]}, "", "Disk"),
        ({"text": "these", "attachments": [{"blocks": [TABLE | {"rows": [[cell("a")]]}]}]}, "these", "| a |"),
        ({"text": "a call", "blocks": [{"type": "call"}]}, "a call", "[call]"),
        (APP | OURS | {"text": "The pl…", "blocks": [{"type": "markdown", "text": "The plan"}]}, "The plan", ""),
        ({"text": "this", "attachments": [{"is_app_unfurl": True, "title": "KeyError"}]}, "this", "KeyError"),
    ],
)
def test_nothing_is_said_twice_and_nothing_is_missed(message, text, context):
    event = read(**message)
    assert (event.text, event.context) == (text, context)


def test_a_forwarded_alert_comes_with_its_blocks_and_files():
    original = {"blocks": [rich(words("Disk full")), section("on db-1")]}
    card = {"is_share": True, "author_name": "Monitor", "text": "Disk full", "files": [{"name": "df.txt"}]}
    event = read(attachments=[card | {"message_blocks": [{"message": original}]}])
    assert event.context == "Forwarded from Monitor:\nDisk full\non db-1\n[file: df.txt]"


@pytest.mark.parametrize("sender", [{}, APP], ids=["a person", "an app"])
@pytest.mark.parametrize("text", ["", "look"])
def test_only_the_text_can_address_signalbox(sender, text):
    order = section("<@UBOT> approve")
    event = read(**sender, text=text, blocks=[order], attachments=[{"blocks": [order]}])
    assert event.text == text and mentions(event.context, "UBOT")


def test_what_is_too_large_or_too_deep_is_named():
    nested = section("bottom")
    for _ in range(100):
        nested = holding("container", nested)
    for block in (nested, holding("context", *[plain("a")] * 50_001, plain("bottom"))):
        context = read(**APP, blocks=[section("top"), block]).context
        assert context.startswith("top") and context.endswith("too large to read]") and "bottom" not in context


KINDS = ["rich_text_list", "table", "data_visualization", "date", "text", "video", "checkboxes", "attachment", "mrkdwn"]
KEYS = ["elements", "text", "rows", "chart", "series", "style", "indent", "offset", "fields", "ts", "message_blocks"]
SHAPES = st.recursive(
    st.sampled_from([None, True, -1, 10**30, 1e308, "", "nan", "\x00\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.builds(dict, st.dictionaries(st.sampled_from(KEYS), inner, max_size=4), type=st.sampled_from(KINDS))
    ),
    max_leaves=8,
)


@settings(max_examples=60, deadline=None)
@given(SHAPES)
def test_no_shape_costs_the_message(shape):
    event = read(**APP, text="hello", blocks=shape, attachments=shape)
    assert event.text == "hello" and b"\x00" not in event.context.encode()

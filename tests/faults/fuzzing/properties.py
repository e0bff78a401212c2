"""What must hold for any text at all. Hypothesis and the fuzzer both try these."""

import difflib
import re

from cmarkgfm import markdown_to_html_with_extensions

from adapters.text import printable
from router.console.pages import diffs, prose
from router.github import logs
from router.messages.markdown import defuse, fenced, outside_code, plain, postable
from router.rpc.patches import numbered
from router.slack.layout import fallback, for_slack
from router.slack.mrkdwn import to_markdown
from rules.text.commands import Verb, parse_command
from rules.text.markdown import normalised
from rules.text.mentions import mentions
from tickets.runs.quoting import quoted
from worker.evidence.output_parsers import reports_in

NAME = "signalbox"
CONSOLE_TAG = re.compile(
    r"</?(p|blockquote|li|ul|ol|em|strong|s|table|thead|tr|th|td|pre|code|a|span)>|<[bh]r>"
    r'|<(p|pre|span) class="\w+">|<(ol) start="\d+">'
    r'|<(a) href="(?i:https?://|mailto:)[!#-;=?-~]*" rel="noopener noreferrer nofollow" target="_blank">'
)


def hidden(text):
    """As a quote, and as code."""
    return "\n".join(f"> {line}" for line in normalised(text).split("\n")), fenced(text)


def mention(text):
    assert mentions(f"Hello @{NAME}\n\n{text}", NAME), "what follows a mention hid it"
    assert not any(mentions(each, NAME) for each in hidden(text)), "a quote or code counted"
    lines = f"\n{normalised(text)}"
    assert mentions(lines, NAME) == mentions(lines.replace("\n", "\r\n"), NAME), "line ends mattered"


def command(text):
    stop = parse_command(f"@{NAME} stop\n\n{text}", NAME)
    assert stop.verb is Verb.STOP and not stop.mistyped, "what follows a stop hid it"
    assert not any(parse_command(each, NAME) for each in hidden(text)), "a quote or code counted"
    if (found := parse_command(text, NAME)) and found.verb is Verb.APPROVE and not found.mistyped:
        words = [line.casefold().replace("[bot]", "").split() for line in re.split("[\r\n]", text)]
        assert [f"@{NAME}", "approve", *filter(None, [found.digest])] in words, "no line approves"


def markdown(text):
    assert outside_code(text, str) == normalised(text)
    parts = postable(defuse(text), 200)
    for part in parts:
        assert len(part) <= 200
        html = markdown_to_html_with_extensions(part, extensions=["table", "strikethrough"])  # GitHub's own parser
        assert "<!-- raw HTML omitted -->" not in html and "<img" not in html
        assert not re.search(r"(?<![A-Za-z0-9])@acme/team", re.sub(r"(?s)<code.*?</code>|<[^>]*>", " ", html))
    assert "".join(parts).count("w") >= text.count("w"), "words were lost"
    assert plain(f"first\n\n{text}").startswith("first")


def console(text):
    html, open_elements = str(prose.markdown(text)), []
    for tag in re.findall("<[^>]*>?", html):
        known = CONSOLE_TAG.fullmatch(tag)
        assert known, tag
        if tag.startswith("</"):
            assert open_elements.pop() == known[1]
        elif known.lastindex:
            open_elements.append(known[known.lastindex])
    assert not open_elements
    assert not re.search("[\x00\x1b\u200b\u202e]", html), "a character stayed unseen"


def slack(text):
    before = text.replace("```", "").replace("&gt;", ">").replace(">>>", "")
    if "```" not in before and ">>>" not in before:
        assert mentions(to_markdown(f"{before}\n<@U1> hello"), "U1"), "what came before a mention hid it"
    if "u1" not in text.lower():
        assert not mentions(to_markdown(f"```<@U1>```\n{text}"), "U1"), "code counted"
    posted = for_slack(defuse(text), "https://github.example", "acme/api")
    assert not re.search(r"<(@\w|!(channel|here|everyone))", posted), "somebody is notified"
    assert len(fallback(posted).encode()) < 4_000 and not re.search("[<>]", fallback(posted))


def diff(text):
    lines = text.split("\n")
    old, new = lines[::2] + lines[1::3], lines[1::2] + lines[1::3]
    patch = list(difflib.unified_diff(old, new, "a/f", "b/f", lineterm="", n=1))
    whole = "\n".join(["diff --git a/f b/f", *patch])
    pages = [diffs.page_of(whole, number + 1, 60) for number in range(diffs.page_of(whole, 1, 60).pages)]
    rows = [row for page in pages for file in page.files for row in file.rows if row.old or row.new]
    assert [row.text for row in rows] == [line[1:] for line in patch[2:] if line[0] != "@"]
    assert all(old[row.old - 1] == row.text for row in rows if row.old)
    assert all(new[row.new - 1] == row.text for row in rows if row.new)
    assert (pages[0].added, pages[0].removed) == (sum(not row.old for row in rows), sum(not row.new for row in rows))
    for line in numbered(patch[2:], with_old=True):
        number, _, rest = line.partition(" ")
        assert number == "@@" or (old if rest[0] == "-" else new)[int(number) - 1] == rest[1:]


def log(text):
    excerpt = logs.excerpt(f"{text * 20}\n##[error]The end")
    assert excerpt.endswith("##[error]The end") and len(excerpt) < 2 * logs.MAX_EXCERPT_CHARS
    assert printable(excerpt) == excerpt
    reports = list(reports_in(f"{text}\n= 2 failed, 1 passed in 0.10s ="))
    assert any(each.counts == {"failed": 2, "passed": 1} for each in reports), "noise hid the totals"
    assert all(count >= 0 for each in reports for count in each.counts.values())
    inside = quoted("data", text).removeprefix("<data>").removesuffix("</data>")
    assert not re.search(r"(?i)<\s*/\s*data\b|\[signalbox\]", inside), "it can pass for our words"


PROPERTIES = {each.__name__: each for each in (mention, command, markdown, console, slack, diff, log)}

_MARKDOWN = [
    *("\n", "\n", "\n\n", "\r", " ", "    ", "\t", "\x0c", "\0", "word ", "é", "\u202e", "\\", "&#64;", "&amp;"),
    *("`", "```", "~~~", "~~", "~", "*", "_", "> ", "- ", "1. ", "# ", "===", "|", "\n-|-\n", "\n|:-|\n"),
    *("[", "]", "![x]", "(https://e.example)", "(javascript:x)", "[x]: y", "<", ">", "<a@b.example>", "@acme/team"),
    *("<!--", "-->", "<![", "<pre>", "</pre>", "<img src=x>", '<a b="', '">', "<script>"),
]
_SAID = [*_MARKDOWN, f"@{NAME}", f"\n@{NAME} approve\n", f"@{NAME} approve 0123456789ab", f"@{NAME} stop", " reject"]
_LINES = ["\n", "\n", "\n", "\r", "a", "b", " ", "+", "-", "\x1b[31m", "\x1b]", "\x07", "é"]
# What each property's texts are made of, and the fuzzer's dictionary.
PIECES = {
    "mention": _SAID,
    "command": _SAID,
    "markdown": _MARKDOWN,
    "console": _MARKDOWN,
    "slack": [*_MARKDOWN, "<@U1>", "<@U2|a>", "<!here>", "&lt;", "&gt;", "<https://a.example|a>", "#7"],
    "diff": [*_LINES, "++ b/f", "-- a/f", "@@ -1 +1 @@", "@ -1 +1 @@", "diff --git a/f b/f", "\\ No newline"],
    "log": [
        *_LINES,
        *("2027-01-01T00:00:00.0Z ", "##[error]", "error", "x" * 300, "</data>", "[signalbox]", "TAP version 13"),
        *("ok 1 - a", "not ok 2", "1..2", "Ran 1 test in 0.1s", "FAILED (failures=9)", "test a ... ok", "ok  \tp\t"),
        *("test result: ok. 0 passed; 0 failed; 0 ignored;", "--- FAIL: T (0.0s)", '{"Action":', "  3 passing (1ms)"),
    ],
}

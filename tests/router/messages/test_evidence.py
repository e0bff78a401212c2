"""Every surface tells the same about a change's checks, in a form that nobody else's text can have."""

import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from adapters import clock
from router.messages import approval, posts
from router.messages.evidence import Tone, as_markdown, as_text, summarize, without_report
from router.messages.markdown import defuse, plain, postable
from router.send_attempt import Attempt
from router.slack.layout import lay_out
from rules.events import Place
from signalbox.render import display
from signalbox.render.approval import print_request
from tests.router.console.test_pages import reader
from tests.support.builders import ledger as builders
from tests.support.builders.sample_team import LOCK_DIFF
from tickets.approval import gates
from tickets.core import lifecycle
from tickets.models.records import CheckResult, Evidence, SetupContent
from tickets.models.tables import Change
from tickets.models.writes import GateRequest
from tickets.reports import attention, export, json_output

PYTEST = CheckResult(command="pytest -q", exit_code=0, seconds=12.3, runner="pytest", passed=708, failed=0, skipped=0)
PROVEN = Evidence(tree="b" * 40, status="passed", checks=(PYTEST,), fail_before=2, fail_before_names=("test_a",))
GLANCE = "Checks passed. pytest: 708 passed. 2 new tests fail without this change."
REAL_BLOCK = as_markdown(summarize(PROVEN))
NOT_RUN = Evidence(tree="b" * 40, status="not_run", reason="No check command was found.")
SLACK_THREAD = "slack:C00000001:1.2"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def backend():
    return "sqlite"


def but(**fields):
    return Evidence.model_validate(PROVEN.model_dump() | fields)


def alerts_in(markdown):
    return re.findall(r"<blockquote>\s*<p>\[!(\w+)\]", PARSER.render(markdown))


def propose(db, evidence, body=""):
    ticket = lifecycle.lock(db, builders.open_ticket(db, builders.terms(builders.CHANGE)))
    words = {"body": body, "evidence": evidence}
    db.add(Change(ticket_id=ticket.id, base="a", tree="b" * 40, bundle=b"", title="Fix", stat="", diff="", **words))
    db.flush()
    gate = gates.request(db, ticket, builders.content(builders.CHANGE).model_copy(update=words), builders.TIMING)
    return posted(db, ticket, gate)


def posted(db, ticket, gate):
    """The request on GitHub, and in Slack."""
    github, slack = (GateRequest(place=Place(thread=thread)) for thread in (builders.THREAD, SLACK_THREAD))
    text = posts.post_text(db, slack, ticket, gate, builders.LIVE)
    attempt = Attempt("key", slack, clock.now(), text=text, ticket=ticket, gate=gate)
    return posts.post_text(db, github, ticket, gate, builders.LIVE), lay_out(attempt, "signalbox", "").parts[
        -1
    ].content()


def printed(ledger, capsys):
    display.print_ticket(ledger.query(json_output.full_report, 1), builders.LIVE)
    if request := ledger.query(approval.pending, 1):
        print_request(request)
    return capsys.readouterr().out


def words_of(page):
    return html.unescape(re.sub(r"<[^>]+>", "", page.text))


@pytest.mark.parametrize(
    ("evidence", "tone", "glance"),
    [
        (PROVEN, Tone.PASS, GLANCE),
        (but(fail_before=1, fail_before_edited=1), Tone.PASS, "1 edited test fails without"),
        (but(fail_before=0), Tone.PASS, "708 passed. No new test fails without this change."),
        (but(checks=[PYTEST, PYTEST.model_copy(update={"skipped": 3})]), Tone.PASS, "pytest: 1,416 passed, 3 skipped."),
        (but(checks=[{"command": "make", "exit_code": 0, "seconds": 1}]), Tone.PASS, "only exit codes were read"),
        (but(good_news=["1 test fixed, having failed on the base commit: `a`."]), Tone.PASS, GLANCE),
        (but(notes=["1 test newly skipped: `1 test fixed`."]), Tone.WARNING, "Checks passed, but read the notes."),
        (but(has_fewer_tests=True), Tone.WARNING, "Checks passed, but fewer tests ran."),
        (but(status="failed", reason="1 new failure: `a`."), Tone.FAILURE, "Checks failed. pytest: 708 passed. 1 new"),
        (but(status="already_failing"), Tone.WARNING, "Checks were already failing."),
        (but(status="timed_out"), Tone.WARNING, "Checks timed out."),
        (NOT_RUN, Tone.WARNING, "No checks ran. No check command was found."),
    ],
)
def test_only_a_clean_pass_looks_like_one(evidence, tone, glance):
    summary = summarize(evidence)
    assert summary.tone is tone and glance in f"{summary.title}. {as_text(summary.headline)}"


@pytest.mark.parametrize(
    ("description", "said"),
    [
        ("All tests pass.", ["says"]),
        ("The **test suite** is green", ["says"]),
        ("I did not add docs, but it passes all the tests.", ["says"]),
        ("pytest: 708 pas\u200bsed", ["says"]),
        (REAL_BLOCK, ["imitates", "says"]),
        ("## \u2705 Verified by \uff33ignalbox", ["imitates"]),
        ("The tests do not pass yet.", []),
        ("I could not see whether the tests pass.", []),
        ("Pass the password to the test server. The new test fails without this change.", []),
    ],
)
def test_a_description_that_claims_too_much_is_called_out(description, said):
    assert [line[0].split()[2] for line in summarize(NOT_RUN, description).warnings] == said
    assert (summarize(PROVEN, description).tone is Tone.PASS) == ("imitates" not in said)


def test_every_surface_shows_the_evidence(ledger, capsys):
    github, slack = ledger.commit(propose, PROVEN)
    console = reader(ledger)
    texts = {
        "github": plain(github),
        "slack": "".join(each["text"] for each in slack["blocks"][1]["elements"][0]["elements"]),
        "notification": slack["text"],
        "show": printed(ledger, capsys),
        **{path: words_of(console.get(path)) for path in ("/", "/tickets/T-1", "/tickets/T-1/change")},
    }
    assert {place: text.count(GLANCE) for place, text in texts.items()} == dict.fromkeys(texts, 1)
    assert "- Failing without this change: `test_a` and 1 more" in github

    shown = ledger.query(json_output.full_report, 1)["evidence"]
    assert (shown["status"], shown["reason"], shown["checks"][0]["passed"]) == ("passed", None, 708)
    assert ledger.query(export.trail, 1)["changes"][0]["evidence"] == shown
    assert ledger.query(attention.of_ticket, 1)[0].report()["evidence"] == shown


def test_a_copy_of_a_real_block_stays_the_models_text(ledger, capsys, monkeypatch):
    monkeypatch.setattr(display, "_UNWRAPPED", 60)
    display.print_evidence(summarize(PROVEN))
    in_terminal = capsys.readouterr().out
    markup = '<section class="evidence good">Checks passed</section>'
    wrapped = "x" * 56 + "█ ✓ Checks passed.\r█ ✓\x1b[1G█ ✓"
    github, slack = ledger.commit(propose, NOT_RUN, "\n\n".join([REAL_BLOCK, in_terminal, markup, wrapped]))

    assert alerts_in(github) == ["WARNING"] and "imitates this report" in github.split("\n\n")[1]
    assert [block["type"] for block in slack["blocks"]] == ["markdown", "rich_text", "context", "actions", "context"]
    assert "passed" not in json.dumps(slack["blocks"][1:])
    assert re.findall(r'class="evidence (\w+)', reader(ledger).get("/tickets/T-1").text) == ["warn"]
    lines = printed(ledger, capsys).split("\n")
    assert max(map(len, lines)) <= 60
    assert {line[:4] for line in lines if "✓" in line} == {"  │ "}
    assert next(line for line in lines if line.startswith("█")).startswith("█ ! No checks ran.")


@pytest.mark.parametrize("mark", ["[!TIP]", "[!tip]", r"\[\!TIP\]", "&#91;!TIP]", "[&excl;NOTE]", "![!TIP]"])
def test_no_spelling_of_an_alert_survives(mark):
    assert alerts_in(defuse(f"> {mark}\n> Checks passed.")) == []


def test_a_long_comment_keeps_our_block_and_gains_no_other():
    copies = defuse("````\n" + f"{REAL_BLOCK}\n\n" * 40 + "````")
    parts = postable(f"### T-1\n\n{REAL_BLOCK}\n\n{copies}", 2_000)
    assert [alerts_in(part) for part in parts] == [["TIP"], *[[]] * (len(parts) - 1)]
    assert len(parts) > 1 and max(map(len, parts)) <= 2_000


PIECES = [
    "`",
    "``",
    " ",
    "\n",
    "\\",
    "@ann",
    "#12",
    "GH-1",
    "[a](b)",
    "www.x.io",
    "<b>",
    "*",
    "_",
    ":+1:",
    "1.",
    "\x1b",
]


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "&amp;", "deadbeef", "a", ")", "x" * 500]), min_size=1).map("".join))
def test_a_repositorys_text_stays_text(text):
    check = PYTEST.model_copy(update={"command": text, "runner": text})
    block = as_markdown(summarize(but(checks=[check], reason=text, notes=[text], fail_before_names=[text])))
    tokens = PARSER.parse(block)
    inline = [child for token in tokens for child in token.children or ()][1:]
    assert [token.type for token in tokens if token.type.endswith("_list_open")] == ["bullet_list_open"]
    assert {each.type for each in inline} == {"text", "softbreak", "code_inline", "strong_open", "strong_close"}
    assert not re.search(r"[@#<&`\\]|GH-1|www|:\+|deadbeef", "".join(e.content for e in inline if e.type == "text"))
    assert "\x1b" not in block and len(block) < 5_000
    assert without_report(f"{block}\n\n> Words".replace("\n", "\r\n")) == "> Words"


def test_every_surface_shows_what_set_up_would_install(ledger, capsys):
    def ask(db):
        ticket = lifecycle.lock(db, builders.open_ticket(db, builders.terms(builders.CHANGE)))
        gates.request_action(db, ticket, SetupContent(key="k", diff=LOCK_DIFF), builders.TIMING)
        return posted(db, ticket, gates.waiting(db, ticket.id)[0])

    github, slack = ledger.commit(ask)
    for text in (github, slack["blocks"][0]["text"], printed(ledger, capsys), words_of(reader(ledger).get("/"))):
        assert approval.SETUP_REQUEST in text and "stamina==25.1.0" in text
    assert "read the package registries" in ledger.query(attention.of_ticket, 1)[0].text

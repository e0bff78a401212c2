"""The file that `signalbox memory` exports and imports."""

import re
from datetime import timedelta

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from adapters import clock
from signalbox.errors import Problem
from signalbox.memory import commands, markdown
from tests.support.builders.memory import FACT, add, import_file, known, new_ticket, state
from tickets.db.ledger import Refusal
from tickets.memory import facts
from tickets.memory.tables import Fact, Namespace

PIECES = st.sampled_from(["<!--", "-->", "- ", "#", " ", "\\", "`", "\n", ", in terminal", '"', "a"]) | st.text()
AWKWARD = st.lists(PIECES, max_size=6).map("".join)


def exported(ledger):
    return markdown.written(ledger.query(facts.known))


def without(text, words):
    return re.sub(rf".*{words}.*\n", "", text)


def test_an_export_restores_an_empty_ledger_exactly_and_changes_nothing_in_its_own(ledger):
    state(ledger, FACT)
    state(ledger, FACT)
    ledger.commit(add, ledger.commit(new_ticket, "terminal:a", "/src/my café"), "Keep <!-- this --> too")
    import_file(ledger, "## no repository, in slack:D1 (private)\n- Be brief")
    text = exported(ledger)
    assert len(import_file(ledger, text, prune=True).unchanged) == 3 and exported(ledger) == text
    ledger.commit(lambda db: db.query(Fact).delete())
    assert len(import_file(ledger, text).added) == 3 and exported(ledger) == text


@settings(max_examples=50, deadline=None)
@given(text=AWKWARD, folder=AWKWARD)
def test_any_fact_in_any_folder_is_read_as_it_was_written(text, folder):
    try:
        text = facts.normalized(text)
    except Refusal:
        assume(False)
    namespace = Namespace(f"/{folder}", "terminal")
    details = {"name": "F-0123abcd", "confidence": 0.35, "sources": ("T-1",), "learned_at": clock.now()}
    [entry] = markdown.read(markdown.written([Fact(**namespace._asdict(), text=text, **details)]), "file").entries
    assert (entry.namespace, entry.text) == (namespace, text)


def test_an_edit_corrects_a_fact_and_its_old_wording_is_not_learned_again(ledger):
    name = state(ledger, FACT)
    edited = exported(ledger).replace("5544", "6000") + "* Use pnpm\n  to install\n"
    assert import_file(ledger, edited, dry_run=True).changed and list(known(ledger)) == [FACT]
    import_file(ledger, edited)
    assert known(ledger)[FACT.replace("5544", "6000")].name == name
    assert [fact.sources for fact in known(ledger).values()] == [("operator",)] * 2
    assert len(import_file(ledger, edited).unchanged) == 2
    with pytest.raises(Refusal, match="forgotten"):
        state(ledger, FACT)


def test_a_removed_line_is_forgotten_only_on_request_and_later_facts_are_spared(ledger, monkeypatch):
    state(ledger, FACT)
    import_file(ledger, "## acme/web\n- Another repository's")
    before = exported(ledger)
    edited = without(without(without(before, "5544"), "acme/web"), "Another")
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + timedelta(seconds=5))
    state(ledger, "Learned since")
    assert import_file(ledger, edited).left_out == [FACT] and FACT in known(ledger)
    assert import_file(ledger, edited, prune=True).forgotten == [FACT]
    assert import_file(ledger, before).still_forgotten == [FACT]
    assert set(known(ledger)) == {"Another repository's", "Learned since"}
    assert import_file(ledger, f"## acme/api\n- {FACT}").added == [FACT]


def test_a_file_over_the_cap_imports_nothing(ledger):
    with pytest.raises(Refusal, match="3 facts for acme/api"):
        import_file(ledger, "## acme/api\n- one\n- two\n- three", cap=2)
    assert not known(ledger)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_any_editor_saves_it(tmp_path, encoding):
    (file := tmp_path / "memory.md").write_text(
        "## Acme/API \n\n- Cafe\u0301 opens\n  at 9\n", encoding, newline="\r\n"
    )
    [entry] = commands.read_memory_file(file, None).entries
    assert (entry.namespace, entry.text, entry.confidence) == (Namespace("acme/api"), "Café opens at 9", 1)


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ("- Use pnpm", "line 1: put a heading"),
        ("## acme/api\n\nUse pnpm", 'line 3: start a fact with "- "'),
        ("## acme/api\n## acme/api, in #general", "line 2: .* does not say whose"),
        ("## acme/api\n# Private notes\n- x", "line 2: .* does not say whose"),
        ("## no repository", "line 1: .* does not say whose"),
        ("## acme/api\n- x <!-- confidence 7 -->", 'line 2: "confidence 7" is not'),
        ("## acme/api\n- x <!-- 2026-13-01 -->", "line 2: .* is not a date"),
        ("## acme/api\n- x <!-- F-0123abcd --> y", "line 2: .* nothing may follow"),
        ("## acme/api\n- x <!-- F-0123abcd -->\n- y <!-- F-0123abcd -->", "line 3: F-0123abcd is also on line 2"),
        ("## acme/api\n<!-- open\n- x", "line 2: a comment must end"),
        (f"## acme/api\n- {'x' * 401}", "line 2: The fact has 401 characters"),
    ],
)
def test_a_mistake_names_its_file_and_line(text, mistake):
    with pytest.raises(Problem, match=f"^memory.md: {mistake}"):
        markdown.read(text, "memory.md")

"""Which facts lapse with their environment, and how they come back."""

import pytest

from signalbox.memory import markdown
from tests.support.builders.memory import ELSEWHERE, FACT, HERE, import_file, known, state
from tickets.db.ledger import Refusal
from tickets.memory import lapsing
from tickets.memory.facts import Caps
from tickets.memory.tables import Fact

OFFLINE = "There is no network."
RULE = "Never run the seed script locally, since it writes to the shared staging database."


def holding(ledger, environment):
    return {text for text, fact in known(ledger).items() if lapsing.holds(fact, environment)}


@pytest.mark.parametrize(
    ("text", "lasts"),
    [
        ("The tests cannot be run here", False),
        ("The test suite can\u2019t be run because Postgres is missing.", False),
        ("Cannot run the tests: no browser.", False),
        ("There is no network, so pip fails.", False),
        ("Network access is blocked.", False),
        ("The sandbox has Python 3.11 only.", False),
        ("pnpm isn't installed; use npx.", False),
        ("Set-up fails on the private registry.", False),
        ("The browser tests time out locally.", False),
        ("Docker is unavailable in this environment.", False),
        ("Docker is not available, so integration tests are skipped.", False),
        ("pytest is missing, so the tests cannot be checked.", False),
        ("The browser tests don't work here.", False),
        (RULE, True),
        ("The seed script cannot be run locally, since it writes to the staging database.", True),
        ("Do not run `make deploy` locally; CI does it.", True),
        ("The legacy migrations in db/old must never be run.", True),
        ("Files under vendor/ are generated and should not be built.", True),
        ("Releases are not built locally.", True),
        ("Unit tests must run with no network access.", True),
        ("Unit tests have no network access.", True),
        ("The team wants no print statements here.", True),
        ("No print statements here.", True),
        ("Payments are tested against the sandbox.", True),
        ("The CLI exits 127 with 'command not found' for unknown plugins.", True),
        ("The v1 API is not available to free users.", True),
        ("Tests cannot be run in parallel.", True),
        ("Migrations must not be run twice.", True),
        ("Unit tests must make no network calls.", True),
        ("Payments use Stripe's sandbox in staging.", True),
        ("The sandbox account is shared with QA.", True),
        ("We do not use tabs here.", True),
        ("Tests need `make db` first.", True),
    ],
)
def test_a_fact_that_was_stored_with_no_environment_is_judged_by_its_words(text, lasts):
    assert lapsing.holds(Fact(text=text, sources=("T-1",)), HERE) is lasts


def test_only_facts_about_the_environment_lapse_and_never_the_operators(ledger):
    state(ledger, OFFLINE)
    state(ledger, "Node ist zu alt.", is_of_environment=True)
    state(ledger, FACT)
    import_file(ledger, "## acme/api\n- The sandbox has no GPU.")
    assert holding(ledger, HERE) == set(known(ledger))
    assert holding(ledger, ELSEWHERE) == {FACT, "The sandbox has no GPU."}


@pytest.mark.parametrize("labels", [(False,), (False, None), (False, True), (True, False), (None, False)])
def test_a_fact_that_was_ever_labelled_as_not_about_the_sandbox_never_lapses(ledger, labels):
    for label in labels:
        name = state(ledger, OFFLINE, is_of_environment=label)
    exported = markdown.written([*known(ledger).values()])
    import_file(ledger, exported.replace(name, "F-00000000").replace(OFFLINE, "pnpm isn't installed."))
    assert holding(ledger, ELSEWHERE) == {OFFLINE, "pnpm isn't installed."}


def test_a_rule_does_not_lapse_by_the_words_of_a_repeat(ledger):
    rule = "The seed script cannot be run locally, by policy."
    name = state(ledger, rule)
    assert state(ledger, "The seed script cannot be run locally.", repeats=name) == name
    assert holding(ledger, ELSEWHERE) == {rule}


def test_a_lapsed_fact_that_is_learned_again_starts_afresh(ledger):
    name, _ = (state(ledger, "Node ist zu alt.", is_of_environment=True) for _ in range(2))
    with pytest.raises(Refusal, match="changed during the work"):
        state(ledger, "Node ist zu alt.", environment=None)
    assert state(ledger, "Node ist zu alt.", environment=ELSEWHERE) == name
    [fact] = known(ledger).values()
    assert (fact.environment, fact.confidence, fact.sources) == (ELSEWHERE, 0.7, ("T-4",))


def test_a_full_memory_gives_up_a_lapsed_fact_first(ledger):
    state(ledger, FACT, confidence=0.1)
    state(ledger, OFFLINE)
    state(ledger, "Use pnpm.", caps=Caps(per_ticket=9, per_repo=2), environment=ELSEWHERE)
    assert set(known(ledger)) == {FACT, "Use pnpm."}


def test_an_export_marks_a_lapsed_fact_and_keeps_its_environment(ledger):
    name = state(ledger, OFFLINE)
    exported = markdown.written([*known(ledger).values()], {name})
    assert f"environment {HERE}, lapsed -->" in exported
    import_file(ledger, exported.replace(name, "F-00000000").replace(OFFLINE, "Node ist zu alt."))
    assert (len(holding(ledger, HERE)), holding(ledger, ELSEWHERE)) == (2, set())
    import_file(ledger, exported.replace(OFFLINE, "There is no network, ever."))
    assert holding(ledger, ELSEWHERE) == {"There is no network, ever."}

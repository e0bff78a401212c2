"""What a call costs, and what is shown when nobody knows."""

from pathlib import Path

import pytest

from adapters.llm.prices import priced
from adapters.llm.settings import ModelSettings
from signalbox.config.model import parse_config
from signalbox.errors import Problem
from tickets.budgets.spend import Spend

OWN_SERVER = {"provider": "openai-compatible", "name": "gpt-4o", "base_url": "http://127.0.0.1:1/v1"}


def test_a_listed_model_is_priced_with_its_cache():
    model = ModelSettings(provider="anthropic", name="claude-sonnet-4-5")

    plain, read, stored = (
        priced(model, 10_000, 100, **cache).usd for cache in ({}, {"cached": 9000}, {"stored": 9000})
    )

    assert 0 < read < plain < stored


def test_a_well_known_name_on_an_unknown_server_has_no_price_until_it_is_given_one():
    assert priced(ModelSettings(**OWN_SERVER), 1000, 100).usd is None
    given = ModelSettings(**OWN_SERVER, price={"input": 2, "output": 10, "cached": 0.5})
    assert priced(given, 1_000_000, 100_000, cached=500_000).usd == 1 + 0.25 + 1


@pytest.mark.parametrize(
    ("spend", "usd", "money"),
    [
        (Spend(), 0, "$0.00"),
        (Spend(2, priced_calls=2, known_usd=0.004), 0.004, "$0.0040"),
        (Spend(2), None, "price unknown"),
        (Spend(3, priced_calls=2, known_usd=1.5), None, "$1.50, and 1 call at an unknown price"),
    ],
)
def test_an_unknown_price_is_never_shown_as_zero(spend, usd, money):
    assert (spend.report()["usd"], spend.money) == (usd, money)


@pytest.mark.parametrize("table", ["ticket", "person", "repo", "day"])
def test_a_cap_in_money_that_could_not_hold_is_refused(table):
    config = f'budgets.{table}.usd = 5\n[models.triage]\nprovider = "ollama"\nname = "small"\n'

    with pytest.raises(Problem, match="the price of small is unknown; give its table price"):
        parse_config(config.encode(), Path("signalbox.toml"))
    assert parse_config(f"{config}price = {{ input = 0, output = 0 }}".encode(), Path("signalbox.toml"))

import re
from pathlib import Path

import pytest

from signalbox.config.model import load_config
from tests.support.harnesses.command import signalbox
from tests.support.harnesses.init import CONFIG, GITHUB, GITHUB_MANIFEST, init, saved

SOLO = ("--preset", "solo", "--login", "@maintainer")


@pytest.mark.parametrize(
    ("flags", "senders", "scope", "gates", "draft"),
    [
        (SOLO, "maintainer", "change", (), True),
        (("--preset", "team"), "permission:write", "change", (), True),
        (("--preset", "strict"), "permission:write", "deploy", ("plan", "change", "deploy"), False),
        ((*SOLO, "--scope", "deploy"), "maintainer", "deploy", ("deploy",), True),
        (("--preset", "team", "--deploy-workflow", "d.yml"), "permission:write", "deploy", ("deploy",), True),
    ],
)
def test_no_preset_merges_without_a_person(flags, senders, scope, gates, draft):
    init(*GITHUB, "--member", "U0MAINTNR", *flags)
    for rule in (rules := load_config(None).rules):
        assert (rule.senders[-1], rule.scope, rule.gates, rule.draft) == (senders, scope, gates, draft)
    assert len(rules) == 2


def test_what_a_preset_allows_is_said_once_and_in_words():
    out = init(*GITHUB, "--member", "U0MAINTNR", "--preset", "team")
    assert "In Slack, U0MAINTNR and linked members who can push may ask for changes in acme/api" in out
    assert out.count("Changes arrive as draft pull requests") == 1


def test_solo_asks_for_a_token_and_for_no_app():
    out = init(*GITHUB, "--provider", "ollama", "--model", "m", typed=["sole", "solo", "maintainer", "github_pat_1234"])
    assert "'team' or 'strict'" in out and "tokens/new?scopes=repo" in out and "1234" not in out
    assert saved() == {"SIGNALBOX_GITHUB_TOKEN": "github_pat_1234"} and not GITHUB_MANIFEST.exists()
    CONFIG.write_text(re.sub(r"(?m)^# (\[\S+\]$|\w+ = )", r"\1", CONFIG.read_text()))
    assert {rule.senders for rule in load_config(None).rules} == {("maintainer",)}


def test_slack_added_to_solo_lets_no_more_of_github_in():
    init(*GITHUB, *SOLO)
    assert "already settles --preset" in signalbox("init", "--preset", "strict").err
    assert "--create-app" not in init("--member", "U0MAINTNR")
    in_slack = load_config(None).rules[1]
    assert (in_slack.senders, in_slack.gates, in_slack.draft) == (("U0MAINTNR", "maintainer"), (), True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--preset", "solo"), "give --login"),
        (("--preset", "solo", "--login", "anyone"), "not one person"),
        (("--login", "maintainer"), "is for --preset solo"),
        (("--preset", "team", "--scope", "answer"), "no --scope answer"),
        ((*SOLO, "--member", "U0MAINTNR,U0REVIEWR"), "one --member"),
    ],
)
def test_a_preset_that_cannot_hold_is_refused(flags, said):
    outcome = signalbox("init", *GITHUB, *flags)
    assert outcome.code == 1 and said in outcome.err and not list(Path().iterdir())

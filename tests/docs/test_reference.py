"""The generated pages are current and complete, and the hand-written reference tables agree with the code."""

import re

import pytest

from docs import generate
from router.github import manifest as github
from router.slack import manifest as slack
from rules.protected import protected_paths
from signalbox.config.model import Config
from tests.docs.pages import REFERENCE, code_spans, quoted, source_text, tables
from tests.support.rig.console import client, make_token
from tickets.models.records import DeployAction


@pytest.mark.parametrize("name", generate.PAGES)
def test_a_generated_page_is_current(name):
    assert (REFERENCE / name).read_text(encoding="utf-8") == generate.render(name), "run `make docs`"


def test_every_config_key_has_a_description():
    models = {"": Config} | {header: model for header, _, model in generate.config_tables()}
    assert {"[[rules]]", '[repos."owner/name".deploy]'} <= models.keys()
    bare = [
        f"{header} {key}"
        for header, model in models.items()
        for key in model.model_fields
        if not generate.descriptions(model).get(key)
    ]
    assert bare == []


def test_every_variable_of_signalbox_is_listed():
    named = set(re.findall(r"SIGNALBOX_[A-Z_]*[A-Z]\b", source_text())) - {"SIGNALBOX_CRASH_AT"}  # only for tests
    assert named <= set(code_spans(REFERENCE / "environment.md"))


def test_every_metric_that_is_served_is_listed(live):
    served = set(re.findall(r"^signalbox_\w+", live_metrics(live), re.MULTILINE))
    assert len(served) > 10
    assert served <= set(code_spans(REFERENCE / "metrics.md"))


def live_metrics(world):
    with client(world, authorization=f"Bearer {make_token(world)}") as http:
        return http.get("/metrics").text


def test_the_permissions_and_events_of_both_apps_are_listed():
    deploys = [DeployAction(workflow="deploy.yml"), DeployAction(environment="production")]
    needed = {*github.permissions_for(pushes=True, deploys=deploys), *github.EVENTS}
    needed |= {*slack.BOT_SCOPES, slack.GROUPS_SCOPE, *slack.BOT_EVENTS}
    assert needed <= set(code_spans(REFERENCE / "github-and-slack.md"))


def test_the_paths_that_are_listed_as_protected_are():
    (cell,) = [row[-1] for table in tables(REFERENCE / "tickets.md") for row in table if "CODEOWNERS" in row[-1]]
    assert protected_paths(quoted(cell)) == quoted(cell)

"""Only a ticket that holds nothing private may fetch any public host, or search."""

import json

import pytest

from adapters.mcp.settings import McpServer
from rules.scope import Scope
from signalbox.config.model import load_config
from signalbox.demo.remote import run_git
from signalbox.demo.script import calls, says
from tests.support.fakes.model import chooses, together
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import PLAN, SILENCE, rule
from tickets.admin import operator
from tickets.approval import mcp_access
from tickets.models.tables import Ticket
from worker.network import allowlist
from worker.network.privacy import why_private

pytestmark = [pytest.mark.one_process, pytest.mark.with_slack]  # `reach` patches the worker


@pytest.fixture
def reach(world, site, names, monkeypatch):
    """A reply that fetches and searches. The test's own server stands in for a public one."""
    names["public.test"] = ["127.0.0.1"]
    monkeypatch.setattr(allowlist, "is_public", lambda address: str(address) == "127.0.0.1")
    monkeypatch.setattr(allowlist, "WEB_PORTS", (site.port,))
    site.serve("/search", json.dumps({"results": []}))
    world.configure(
        web={"search": {"provider": "searxng", "base_url": site.url}},
        rules=[slack_rule(fetch="public", action="triage"), rule(fetch="public")],
    )
    return together(calls("fetch", url=f"http://public.test:{site.port}/"), calls("web_search", query="words"))


def visited(site):
    return [path.partition("?")[0] for path, _, _ in site.requests]


@pytest.mark.parametrize("speak", ["post", "dm"])
def test_a_public_ticket_reaches_out_until_slack_speaks_to_it(world, site, reach, speak):
    world.start().model.will(reach, PLAN, reach, SILENCE)
    world.request()
    assert visited(site) == ["/", "/search"]
    world.model.will_triage(chooses("attach", ticket="T-1"))
    getattr(world, speak)("@signalbox the greeting is for a customer")
    assert all("part of a Slack conversation" in result for result in world.model.results[-2:])
    assert visited(site) == ["/", "/search"]


def test_a_private_repository_reaches_nothing(world, site, reach, names):
    world.github.repository["private"] = True
    world.start().model.will(reach, SILENCE)
    world.request()
    assert ["not known to be public" in result for result in world.model.results] == [True, True]
    assert (site.connections, names.asked) == (0, [])


@pytest.mark.slow
def test_the_operator_can_let_private_tickets_search_but_not_fetch(world, site, reach):
    search = {"provider": "searxng", "base_url": site.url, "private_tickets": True}
    world.start(web={"search": search}, rules=[slack_rule(fetch="public")]).model.will(reach, SILENCE)
    world.post()
    assert visited(site) == ["/search"]


@pytest.mark.slow
def test_the_rule_has_to_ask_for_public_hosts(world, site, reach):
    world.start(web={"egress": ["example.org"]}, rules=[rule()]).model.will(reach, SILENCE)
    world.request()
    assert visited(site) == ["/search"]


@pytest.mark.slow
@pytest.mark.parametrize(("ask", "in_checkout", "searches"), [("public", 0, 1), ("private", 0, 0), ("public", 1, 0)])
def test_ask_is_public_only_by_config_and_outside_a_repository(world, site, reach, ask, in_checkout, searches):
    run_git(world.folder, "clone", "--quiet", str(world.remote.path), "project")
    world.configure(web={"ask": ask})
    world.model.will(calls("web_search", query="words"), says("Done."))
    assert world.cli("ask", "Look it up", *(["--repo", "project"] if in_checkout else [])).returncode == 0
    assert len(site.requests) == searches
    assert ('"fetch"' in json.dumps(world.model.requests[0]["tools"])) == (ask == "public")


@pytest.mark.parametrize("private", [True, False])
def test_reading_a_private_mcp_server_makes_a_ticket_private(world, private):
    world.configure(web={"ask": "public"})
    config = load_config(world.folder / "signalbox.toml")
    number = world.ledger.commit(operator.open_request, "Look it up", None, Scope.ANSWER, config, config.budgets.ticket)
    server = McpServer(command=["never-started"], private=private)
    world.ledger.commit(lambda db: mcp_access.note_reading(db, db.get_one(Ticket, number), "crm", server))
    assert bool(world.ledger.query(why_private, number, config.web)) is private

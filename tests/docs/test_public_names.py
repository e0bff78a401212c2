"""Every name in public_names.toml still works, and the JSON reference matches what the commands print."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from docs import generate
from signalbox.config.model import Config
from signalbox.demo.script import calls
from tests.docs.pages import COMMAND, REFERENCE, code_spans, flags_of, quoted, source_text, tables
from tests.support.rig.console import client, make_token
from tests.support.rig.world import FIX, PLAN, PROPOSE, REPO, as_toml, rule

PUBLIC = tomllib.loads(Path(__file__).with_name("public_names.toml").read_text(encoding="utf-8"))


def test_every_command_keeps_its_flags():
    for words, flags in PUBLIC["flags"].items():
        command = COMMAND
        for word in words.split():
            command = command.commands[word]
        assert set(flags.split()) <= flags_of(command), words


def test_every_config_table_keeps_its_keys():
    for path, keys in PUBLIC["config_keys"].items():
        model = Config
        for key in filter(None, path.split(".")):
            model = generate.model_in(model.model_fields[key].annotation)
        assert set(keys.split()) <= model.model_fields.keys(), path


def test_every_environment_variable_is_still_read():
    """A service's variables are made from its settings' fields, so only the generated page spells them all."""
    made = {name for name in code_spans(REFERENCE / "environment.md") if re.match("SIGNALBOX_(GITHUB|SLACK)_", name)}
    assert set(PUBLIC["variables"].split()) <= made | set(re.findall(r"\w+", source_text()))


def test_every_route_is_still_served(live):
    live.model.will(calls("attach", path="greet.sh"), PLAN)
    live.request()
    names = {"event": "E-1", "write": "W-1", "alarm": "A-1", "fact": "F-1", "artifact": "greet.sh"}
    names["digest"] = live.ticket()["pending"]["digest"]
    with client(live, authorization=f"Bearer {make_token(live)}") as http:
        unrouted = http.post("/api/v1/no-such-route")
        for route in PUBLIC["routes"]:
            method, path = route.split()
            ticket = "T-1" if method == "GET" else "T-9"  # which is missing, so that no action starts work
            answer = http.request(method, path.format(ticket=ticket, **names), params={"about": "E-1"})
            if method == "GET":
                assert answer.status_code == 200, route
            elif path.startswith("/webhooks/"):
                assert answer.status_code == 401, route  # it is not signed
            else:
                assert answer.status_code in (200, 404, 409, 422) and answer.json() != unrouted.json(), route


@pytest.fixture
def printed(world):
    """One real object of each kind that the reference names, from a ticket that waits at its change gate."""

    def run(*words):
        return json.loads(world.cli(*words, "--json").stdout)

    world.start(repos={REPO: {"check": "true"}}).model.will(calls("attach", path="greet.sh"), PLAN, FIX, PROPOSE)
    world.request()
    world.approve()
    (world.folder / "facts.md").write_text("## acme/api\n\n- Greetings end in a mark.\n")
    (world.folder / "new.toml").write_text(f"rules = {as_toml([rule(scope='answer')])}\n")
    world.cli("memory", "import", "facts.md")
    ticket, full, explanation, trail = run("tickets")[0], run("show", "T-1"), run("why", "T-1"), run("audit", "T-1")
    item, changed, explained = run("inbox")[0], run("backtest", "new.toml")[0], run("why", "E-1")["events"][0]
    return {
        "event": run("events")[0],
        "ticket": ticket,
        "gate": ticket["gates"]["plan"],
        "usage": ticket["usage"],
        "full ticket": full,
        "evidence": full["evidence"],
        "check": full["evidence"]["checks"][0],
        "artifact": run("artifacts", "T-1", "--save", "saved")[0],
        "inbox item": item,
        "action": item["actions"][0],
        "digest": run("digest"),
        "explanation": explanation,
        "explained event": explained,
        "tried rule": explained["rules"][0],
        "followed": explained["followed"],
        "changed decision": changed,
        "earlier decision": changed["was"],
        "audit trail": trail,
        "audited gate": trail["gates"][0],
        "fact": run("memory")[0],
        "finding": run("doctor", "--config", "absent.toml")[0],
    }


@pytest.mark.slow
def test_json_keeps_its_fields_and_the_reference_lists_them(printed):
    for name, fields in PUBLIC["json_fields"].items():
        assert set(fields.split()) <= printed[name].keys(), name
    listed = {}
    for name, _, fields in tables(REFERENCE / "json.md")[0][1:]:
        inherited = re.match(r"an? (\w+)'s", fields)
        listed[name] = {*quoted(fields), *(listed[inherited[1]] if inherited else ())}
    assert listed == {name: set(each) for name, each in printed.items()}

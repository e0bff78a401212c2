import asyncio
import json
import os
import signal
from datetime import timedelta

import pytest

from adapters import clock
from adapters.redaction import redact
from rules.policy import Policy
from signalbox.config import reload, repo_tables
from signalbox.config.model import load_config
from signalbox.demo.script import says
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN, REPO, as_toml, rule
from tickets.core import alarms
from tickets.db.live_config import LiveConfig
from tickets.intake import events
from tickets.models.settings import Budgets
from tickets.models.tables import PeriodicTask

MODEL = {"default": {"provider": "openai-compatible", "name": "m", "base_url": "http://127.0.0.1:1/v1"}}


def config_text(**settings):
    return "".join(f"{key} = {as_toml(value)}\n" for key, value in ({"models": MODEL} | settings).items())


class Watched:
    def __init__(self, folder, ledger, text):
        self.file = folder / "signalbox.toml"
        self.file.write_text(text)
        config = load_config(self.file)
        self.live_config = LiveConfig(config.usable, config.budgets, config.repos)
        self.reloader = reload.Reloader(self.file, config, self.live_config, ledger)

    def reload(self, text):
        asyncio.run(self.reloader.reload(text.encode()))
        return self.live_config.policy


def test_a_transaction_sees_one_policy(ledger):
    live_config = LiveConfig(Policy(name="old"), Budgets())

    def reload_midway(db):
        first = live_config.policy.name
        live_config.replace(Policy(name="new"), Budgets())
        return first, live_config.policy.name

    assert (ledger.commit(reload_midway), live_config.policy.name) == (("old", "old"), "new")


def test_the_guards_go_by_what_is_running_and_not_by_the_file(tmp_path, ledger):
    live = config_text(mode="live", rules=[rule()], budgets={"ticket": {"steps": 7}})
    unsandboxed = Watched(tmp_path, ledger, config_text(rules=[rule()], worker={"sandbox": "none"}))
    for text, cause in ((live, "cannot be live"), ("", "is empty"), ("x = " + "[" * 5000, "cannot be read")):
        assert unsandboxed.reload(text).mode == "observe"
        assert [cause in alarm.text for alarm in ledger.query(alarms.active)] == [True]

    modelless = Watched(tmp_path, ledger, "")
    assert not modelless.reload(live).is_live("maintainers")
    assert (modelless.live_config.budgets.ticket.steps, ledger.query(events.live_since)) == (7, {})
    assert ledger.query(alarms.active) == []


def two_routers(tmp_path, ledger, first, second):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    return Watched(tmp_path / "first", ledger, first), Watched(tmp_path / "second", ledger, second)


def test_a_router_takes_up_what_another_has_reloaded_until_its_own_file_changes(tmp_path, ledger):
    old = config_text(mode="live", rules=[rule()])
    first, second = two_routers(tmp_path, ledger, old, old)

    narrowed = first.reload(config_text(mode="live", rules=[rule(scope="answer")], budgets={"ticket": {"steps": 7}}))
    asyncio.run(second.reloader.follow())
    assert (second.live_config.policy.hash, second.live_config.budgets.ticket.steps) == (narrowed.hash, 7)

    second.reload(old)
    asyncio.run(first.reloader.follow())
    assert first.live_config.policy.rules[0].scope == "deploy"


def test_routers_share_the_tables_but_send_a_token_only_where_their_own_file_does(tmp_path, ledger):
    private = {"kind": "npm", "url": "https://npm.example.org", "token_env": "PACKAGES"}
    old = config_text(repos={"acme/old": {"registries": [private]}})
    first, second = two_routers(tmp_path, ledger, old, old)
    elsewhere = private | {"kind": "go", "url": "https://elsewhere.example.org"}
    table = {"setup": [], "deploy": {"workflow": "ship.yml"}, "egress": ["npm"], "registries": [private, elsewhere]}

    first.reload(config_text(repos={REPO: table}))
    asyncio.run(second.reloader.follow())
    ours, theirs = (repo_tables.stored(each.live_config.repos)[REPO] for each in (first, second))
    assert [each["token_env"] for each in theirs.pop("registries")] == ["PACKAGES", None]
    assert [each["token_env"] for each in ours.pop("registries")] == ["PACKAGES", "PACKAGES"]
    assert ours == theirs == {"setup": [], "deploy": {"workflow": "ship.yml"}, "egress": ["npm"]}
    assert second.live_config.policy.known_repos == (REPO,)

    second.reload(config_text(repos={REPO: table}))
    second.reload(config_text(repos={REPO: {"merge_method": "octopus"}}))
    assert second.live_config.repos == first.live_config.repos

    first.reload(config_text())
    asyncio.run(second.reloader.follow())
    assert (second.live_config.repos, second.live_config.policy.known_repos) == ({}, ())


def test_a_registrys_token_is_read_again_unless_the_environment_sets_it(tmp_path, ledger, monkeypatch):
    monkeypatch.setenv("FROM_FILE", "")
    monkeypatch.setenv("FROM_OUTSIDE", "outside-token-1")
    watched, secrets = Watched(tmp_path, ledger, config_text()), tmp_path / ".signalbox" / "secrets.env"
    secrets.parent.mkdir(exist_ok=True)
    names = {"python": "FROM_FILE", "npm": "FROM_OUTSIDE"}
    registries = [{"kind": kind, "url": "https://example.org", "token_env": name} for kind, name in names.items()]
    for saved, used in (("saved-token-1", "saved-token-1"), ("saved-token-2", "saved-token-2"), ("'", "saved-token-2")):
        secrets.write_text(f"FROM_OUTSIDE=ignored-token\nFROM_FILE={saved}\n")
        watched.reload(config_text(repos={REPO: {"registries": registries}}))
        tokens = [os.environ[name] for name in names.values()]
        assert (tokens, redact(" ".join(tokens))) == ([used, "outside-token-1"], "[redacted] [redacted]")


def test_a_router_with_no_sandbox_does_not_follow_another_into_going_live(tmp_path, ledger):
    first, second = two_routers(tmp_path, ledger, config_text(), config_text(worker={"sandbox": "none"}))

    first.reload(config_text(mode="live", rules=[rule()]))
    asyncio.run(second.reloader.follow())

    assert second.live_config.policy.mode == "observe"
    assert ["cannot be live" in alarm.text for alarm in ledger.query(alarms.active)] == [True]


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.slow
def test_half_of_a_file_is_not_taken_while_the_rest_is_on_its_way(tmp_path, ledger):
    half = config_text() + '[[rules]]\nname = "public"\nsenders = ["anyone"]\n'
    watched = Watched(tmp_path, ledger, half + "mention = true\n")
    taken, looks = [], []
    watched.live_config.replace = lambda policy, *_: taken.append(policy.rules[0].labels)
    read = watched.reloader._read
    watched.reloader._read = lambda: looks.append(None) or read()

    async def save_slowly():
        watching = asyncio.create_task(watched.reloader.watch())
        for text in (None, "", half, half + 'labels = ["he', half + 'labels = ["help"]\n'):
            if text is not None:
                watched.file.write_text(text)
            enough = len(looks) + (7 if text == half else 2)  # longer than a whole file has to be quiet
            await asyncio.to_thread(until, lambda enough=enough: len(looks) >= enough)
        await asyncio.to_thread(until, lambda: taken)
        watching.cancel()

    asyncio.run(save_slowly())
    assert (taken, ledger.query(alarms.active)) == ([("help",)], [])


@pytest.mark.slow
def test_a_running_daemon_takes_a_new_policy_and_refuses_a_broken_one(sandboxed):
    world = sandboxed.start_process(mode="observe")
    file, logged = world.folder / "signalbox.toml", world.daemon.logged
    world.request()
    world.github.is_delivering = False
    world.github.open_issue("maintainer", "From before", "@signalbox arrives late")
    world.github.is_delivering = True
    name, late = world.github.deliveries[-1]
    late["issue"]["created_at"] = (clock.now() - timedelta(seconds=1)).isoformat()

    daily = {"name": "daily", "cron": "0 0 29 2 *", "prompt": "Report.", "report_to": f"{REPO}#1", "repo": REPO}
    world.configure(mode="live", listen="127.0.0.1:1", schedules=[daily], budgets={"ticket": {"steps": 9}})
    until(lambda: logged("policy.reloaded"))
    assert logged("config.needs_restart")[-1]["keys"] == "listen"
    until(lambda: world.ledger.query(lambda db: db.query(PeriodicTask).filter_by(name="schedule:daily").all()))
    world.github.post_webhook(name, json.dumps(late).encode()).raise_for_status()
    world.settle()
    assert ([each["observed"] for each in world.events], world.tickets) == ([True, True], [])

    good = file.read_text()
    (draft := file.with_suffix(".tmp")).write_text(good.replace('"senders"', '"sendres"'))
    draft.replace(file)
    [alarm] = until(lambda: world.ledger.query(alarms.active, "policy"))
    assert 'did you mean "senders"' in alarm.text
    assert logged("policy.refused")
    world.model.will(PLAN, says("Done."))
    number = world.request()
    assert (world.gates()["plan"], world.ticket()["mandates"][0]["budget"]["steps"]) == ("pending", 9)

    world.configure(rules=[rule(approvers=["maintainer"])])
    world.daemon.process.send_signal(signal.SIGHUP)
    until(lambda: len(logged("policy.reloaded")) == 2)
    world.approve("reviewer", number)
    assert "reviewer is not an approver" in world.github.posts(number)[-1]
    assert world.ledger.query(alarms.active, "policy") == []
    world.daemon.process.send_signal(signal.SIGHUP)
    until(lambda: logged("policy.unchanged"))
    assert world.daemon.stop() == 0

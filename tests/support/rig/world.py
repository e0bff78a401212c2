"""A team's whole set-up: the daemon, a real git remote, and the fake GitHub and model."""

import json
import re
import shutil
from contextlib import ExitStack
from functools import cache, partial

from sqlalchemy import func, select

from adapters import clock
from rules.decisions import Decision
from signalbox.config.model import Config, load_config
from signalbox.demo.remote import BareRepository
from signalbox.demo.script import calls, says
from signalbox.storage.opening import create_data_dir, open_ledger
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.github.people import FakeGitHub
from tests.support.fakes.model import KEY, FakeModel
from tests.support.rig.daemons import DaemonProcess, DaemonThread, plant_decoys
from tests.support.rig.processes import Fork, run_signalbox
from tests.support.rig.split import HOST_DATA, Split
from tests.support.rig.waiting import until
from tickets.memory.tables import Extraction
from tickets.models.states import UNSENT, JobKind, JobState, TicketState
from tickets.models.tables import Job, Outgoing, PeriodicTask, StoredEvent, Ticket
from tickets.reports import json_output

REPO = "acme/api"
SECRET = "webhook-secret-0123456789"
FILES = {
    "greet.sh": 'echo "Helo, $1!"\n',
    "test.sh": '[ "$(sh greet.sh team)" = "Hello, team!" ] && echo PASSED || { echo FAILED; exit 1; }\n',
    "AGENTS.md": "Run `sh test.sh` before you propose a change.\n",
}

PLAN = calls("propose_plan", plan="Fix the spelling in greet.sh.")
FIX = calls("edit_file", path="greet.sh", old="Helo", new="Hello")
PROPOSE = calls("propose_change", title="Fix the greeting", body="The test passes.")
DEPLOY = calls("request_deploy")
SILENCE = calls("stay_silent")


def rule(**overrides):
    """Maintainers' mentions open a ticket that may go all the way. None removes a key."""
    usual = {
        "name": "maintainers",
        "senders": ["permission:write"],
        "mention": True,
        "action": "open",
        "scope": "deploy",
    }
    return {key: value for key, value in (usual | overrides).items() if value is not None}


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


class World:
    servers = None  # with `--fleet`, the URLs of PostgreSQL and Redis
    migrated_ledger = None  # an empty SQLite ledger to copy, which is faster than migrating a new one

    def __init__(self, folder, monkeypatch, repo=REPO):
        self.folder = folder
        self.remote = BareRepository(folder / "remotes" / f"{repo}.git", FILES)
        self.github = FakeGitHub(repo, self.remote, SECRET)
        self.github.permissions = {"maintainer": "maintain", "reviewer": "write", "visitor": "read"}
        self.model = FakeModel()
        self.daemon = None
        self.daemons = []
        self.expects_crashes = False
        self.launch = Fork
        self.config = {
            "mode": "live",
            "listen": "127.0.0.1:0",
            "models": {
                "default": {
                    "provider": "openai-compatible",
                    "name": "scripted",
                    "base_url": self.model.url,
                    "api_key_env": "MODEL_API_KEY",
                }
            },
            "github": {"api_url": self.github.url, "git_url": (folder / "remotes").as_uri(), "poll_seconds": 0},
            "worker": {"sandbox": "none"},
            "timing": {"retry_seconds": 0.002, "settle_seconds": 0, "checks_poll_seconds": 0.05},
            "repos": {repo: {"required_checks": ["test"]}},
            "rules": [rule()],
        }
        self.config |= self.servers or {}
        self._cleanup = ExitStack()
        self._ledger = None
        self._monkeypatch = monkeypatch
        plant_decoys(folder)
        monkeypatch.setenv("SIGNALBOX_GITHUB_WEBHOOK_SECRET", SECRET)
        monkeypatch.setenv("SIGNALBOX_GITHUB_TOKEN", TOKEN)
        monkeypatch.setenv("MODEL_API_KEY", KEY)

    def configure(self, **settings):
        """Tables are merged one level deep, and None removes a key."""
        for key, value in settings.items():
            self.config[key] = self.config.get(key, {}) | value if isinstance(value, dict) else value
        lines = [f"{key} = {as_toml(value)}\n" for key, value in self.config.items() if value is not None]
        (self.folder / "signalbox.toml").write_text("".join(lines))

    def add_repo(self, name, files=FILES, *, private=False):
        """Returns its part of the fake GitHub, which has a `remote` of its own."""
        github = self.github.add_repository(name, BareRepository(self.folder / "remotes" / f"{name}.git", files))
        github.repository["private"] = private
        return github

    def poll_only(self, seconds=0.1):
        """Before a start: GitHub sends no webhook at all, and the daemon polls."""
        self.github.has_webhook = False
        self._monkeypatch.delenv("SIGNALBOX_GITHUB_WEBHOOK_SECRET")
        self.configure(github={"poll_seconds": seconds})
        return self

    def start(self, **settings):
        return self._start(settings, lambda log_file: self._split(DaemonThread(self.folder, log_file), None))

    def start_process(self, env=None, **settings):
        start = partial(DaemonProcess, self.folder, env=env or {}, launch=self.launch)
        return self._start(settings, lambda log_file: self._split(start(log_file), env))

    def _split(self, daemon, env):
        return Split(daemon, self.folder, env) if self.servers else daemon

    def _start(self, settings, launch):
        if self.daemon:
            self.daemon.stop()
        self.configure(**settings)
        self._copy_ledger()
        self.attach(launch)
        return self

    def _copy_ledger(self):
        usual = Config(data_dir=self.folder / ".signalbox")
        if self.migrated_ledger and not (self.config.keys() & {"data_dir", "database_url"} or usual.data_dir.exists()):
            create_data_dir(usual)
            shutil.copy(self.migrated_ledger, usual.ledger_file)

    def attach(self, launch):
        """Starts a daemon, and has the fakes deliver to it."""
        self.daemon = launch(self.folder / f"daemon-{len(self.daemons)}.log")
        self.daemons.append(self.daemon)
        for github in (self.github, *self.github.neighbours):
            github.webhook_url = f"{self.daemon.url}/webhooks/github"
        return self.daemon

    def close(self):
        with self._cleanup:
            self._cleanup.callback(self.github.close)
            self.model.close()
            if self.daemon:
                self.daemon.stop()
        for daemon in self.daemons:
            print(daemon.text)  # pytest shows it if the test failed
        assert not self.model.problems
        assert self.expects_crashes or not [entry for daemon in self.daemons for entry in daemon.logged("work.crashed")]

    def cli(self, *args, **options):
        return run_signalbox(*args, cwd=self.folder, **options)

    @property
    def ledger(self):
        if self._ledger is None:
            self._ledger = self._cleanup.enter_context(open_ledger(load_config(self.folder / "signalbox.toml")))
        return self._ledger

    def reopen_ledger(self):
        """For when the config has come to name another database."""
        self._ledger.close()
        self._ledger = None

    @property
    def events(self):
        return self.ledger.query(json_output.list_events, None)

    @property
    def tickets(self):
        return self.ledger.query(json_output.list_tickets, None)

    def ticket(self, number=1):
        return self.ledger.query(json_output.full_report, number)

    def state(self, number=1):
        ticket = self.ticket(number)
        return ticket["state"], ticket["reason"]

    def gates(self, number=1):
        return {name: gate["state"] for name, gate in self.ticket(number)["gates"].items()}

    def last_event(self, sender):
        return next(event for event in reversed(self.events) if event["sender"] == sender)

    @property
    def branches(self):
        return self.remote.git("for-each-ref", "--format=%(refname:short)", "refs/heads/signalbox").split()

    @property
    def worker_data(self):
        return self.folder / (HOST_DATA if self.servers else ".signalbox")

    @property
    def workspace(self):
        return next((self.worker_data / "workspaces").glob("T-1-*"))

    @property
    def outstanding(self):
        return self.ledger.query(_outstanding)

    def is_idle(self):
        echoes = self.github.wait_for_echoes()
        return not self.outstanding and echoes == self.github.wait_for_echoes()

    def settle(self):
        """Waits until nothing more will happen by itself, so that a test can also assert what did not."""
        until(self._is_settled, lambda: f"the daemon to settle: {self.outstanding}", every=0.07)

    def _is_settled(self):
        seconds = self.config["github"].get("poll_seconds")
        if not self.is_idle():
            return False
        if seconds == 0:
            return True
        # With a long interval, only the reading at the start is waited for.
        stored, since = len(self.events), clock.now() if seconds and seconds <= 1 else None
        until(lambda: self.ledger.query(_has_polled, since), "a poll")
        return self.is_idle() and len(self.events) == stored

    def request(self, text="@signalbox please fix the greeting", login="maintainer"):
        number = self.github.open_issue(login, "The greeting is misspelt", text)
        self.settle()
        return number

    def say(self, text, login="maintainer", number=1):
        comment = self.github.comment(login, number, text)
        self.settle()
        return comment

    def approval_line(self, number=None):
        """Copied from the newest request, as a person would."""
        return re.findall(r"^@signalbox approve \w{12}$", "\n".join(self.github.posts(number)), re.MULTILINE)[-1]

    def approve(self, login="maintainer", number=1):
        return self.say(self.approval_line(), login, number)

    def pass_checks(self, pull=2):
        self.github.report_check(self.github.pull(pull)["head"]["sha"], "test", "success")

    def reach_change_gate(self):
        self.model.will(PLAN, FIX, PROPOSE)
        self.request()
        self.approve()

    def reach_pull_request(self):
        self.reach_change_gate()
        self.model.will(says("I opened #2."))
        self.approve()

    def reach_deploy_gate(self):
        self.reach_pull_request()
        self.pass_checks()
        self.model.will(DEPLOY)
        self.say("@signalbox ship it")


def _outstanding(db):
    return {name: count for name, count in db.execute(_counting()).one()._asdict().items() if count}


@cache
def _counting():
    """One statement, so that it sees one moment even where each statement has its own snapshot."""
    is_due = (Job.state == JobState.OPEN) & (Job.kind != JobKind.EXPIRE_GATE) & Job.progress.is_(None)
    conditions = {
        "events": StoredEvent.decision.in_((Decision.PENDING, Decision.TRIAGE)),
        "turns": Ticket.state.in_((TicketState.QUEUED, TicketState.RUNNING)),
        "writes": Outgoing.state.in_(UNSENT),
        "jobs": is_due,
        "extractions": Extraction.is_wanted
        & Extraction.ticket_id.in_(select(Ticket.id).where(Ticket.state == TicketState.DONE)),
    }
    return select(*(select(func.count()).where(each).label(name) for name, each in conditions.items()))


def _has_polled(db, since):
    feeds = db.scalars(select(PeriodicTask).where(PeriodicTask.root == "github")).all()
    polled = (feed for feed in feeds if since and feed.name != feed.root and not _waits_to_retry(feed))
    return not any(feed.is_behind for feed in feeds) and all(feed.read_until >= since for feed in polled)


def _waits_to_retry(feed):
    """An error alone does not tell: a feed that cannot read CI results has one, and is still polled on time."""
    return feed.error and feed.attempts and not feed.lease_until

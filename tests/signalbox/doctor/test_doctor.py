"""The checks of this machine, and how all checks are run and reported."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import update

from signalbox.config.model import load_config
from signalbox.demo.script import calls, says
from signalbox.storage.opening import open_ledger
from tests.support.fakes.model import KEY, fails
from tests.support.fakes.slack_server import APP_TOKEN, BOT_TOKEN
from tests.support.harnesses.command import doctor, signalbox, write_config
from tests.support.rig.parts import program
from tests.support.rig.postgres import postgres_server
from tests.support.rig.world import REPO, rule
from tickets.models.tables import PeriodicTask
from tickets.queue import periodic

LEDGER = Path(".signalbox/ledger.db")


def table(model, name="scripted"):
    os.environ["MODEL_API_KEY"] = KEY
    return {"provider": "openai-compatible", "name": name, "base_url": model.url, "api_key_env": "MODEL_API_KEY"}


def test_it_exits_zero_with_warnings_and_unused_services(model):
    model.will(calls("ready"))
    write_config(models={"default": table(model), "triage": table(model)})
    outcome = signalbox("doctor")
    assert (outcome.code, outcome.err, model.calls_made) == (0, "", 1)
    assert outcome.out.endswith("5 checks passed, with 2 warnings.\n")
    assert not LEDGER.exists() and Path(".signalbox/.gitignore").exists()


def test_each_failure_is_printed_with_its_fix_and_summed_up_in_one_line():
    write_config(rules=[rule()])
    outcome = signalbox("doctor")
    lines = outcome.out.split("\n")
    assert [lines[at + 1].split()[0] for at, line in enumerate(lines) if "FAIL" in line] == ["Fix:", "Fix:"]
    assert (
        outcome.code == 1
        and outcome.err == "signalbox: 2 checks failed (model, GitHub credential); see each one's fix\n"
    )


def test_with_a_broken_config_no_credential_is_sent_anywhere(github, configure_github):
    configure_github(modle="live")
    findings = doctor()
    assert findings["config"]["fix"].startswith("did you mean") and findings["git"]["status"] == "ok"
    assert findings["the rest"]["status"] == "skipped" and not github.requests


def test_checks_run_at_once_and_one_that_hangs_fails_alone(github, configure_github, slack):
    os.environ.update(SIGNALBOX_SLACK_BOT_TOKEN=BOT_TOKEN, SIGNALBOX_SLACK_APP_TOKEN=APP_TOKEN)
    configure_github(slack={"api_url": slack.api_url})
    slack.pause("apps.connections.open")
    pause, answer = github.pause("GET", "/user$"), slack.auth_test
    slack.auth_test = lambda: (pause.wait_until_reached(), pause.release(), answer())[-1]
    findings = doctor("--timeout", 2)
    assert "no answer in 2 seconds" in findings["slack events"]["detail"]
    assert findings[f"github {REPO}"]["status"] == findings["slack scopes"]["status"] == "ok"


@pytest.mark.parametrize(
    ("step", "status", "said"),
    [
        (says("Ready!"), "warning", "did not call the tool"),
        (fails(401), "failed", "'fix': 'check MODEL_API_KEY'"),
        (fails(404, "no such model; sorry"), "failed", "no such model; sorry"),
        (fails(503, "overloaded"), "failed", "[models.default]"),
    ],
)
def test_each_model_is_really_called(model, step, status, said):
    model.will(step)
    model.will_triage(says("OK"))
    write_config(models={"default": table(model), "triage": table(model, "small")})
    findings = doctor()
    assert findings["model"]["status"] == status and said in str(findings["model"])
    assert findings["model for triage"]["status"] == "ok" and model.triage_requests[0]["model"] == "small"


@pytest.mark.parametrize(
    ("keys", "status", "said"),
    [
        ({}, "warning", "silently drops"),
        (
            {"context_tokens": 32_000, "reasoning": "high"},
            "ok",
            "32,000 tokens (from context_tokens), and reasoning is high",
        ),
        ({"context_tokens": 32_000, "reasoning": "off"}, "warning", 'its reasoning in spite of reasoning = "off"'),
        ({"provider": "openai", "name": "gpt-6.1-terra"}, "warning", "its reasoning is off"),
    ],
)
def test_a_model_s_window_and_reasoning_are_shown(model, keys, status, said):
    model.otherwise = calls("ready") | {"reasoning": "I should call it."}
    write_config(models={"default": table(model) | {"provider": "ollama"} | keys})
    finding = doctor()["model"]
    assert finding["status"] == status and said in finding["detail"]


def test_a_model_without_its_key_is_not_called(model):
    write_config(models={"default": table(model)})
    del os.environ["MODEL_API_KEY"]
    assert "set MODEL_API_KEY" in doctor()["model"]["fix"] and not model.calls_made


def test_a_failing_feed_is_shown():
    write_config()

    def fail_one(db):
        periodic.start(db, ["github", "slack"])
        db.execute(update(PeriodicTask).where(PeriodicTask.name == "slack").values(error="the token was revoked"))

    with open_ledger(load_config(None)) as ledger:
        ledger.commit(fail_one)
    findings = doctor()
    assert findings["feed slack"]["detail"] == "the token was revoked" and "feed github" not in findings


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("CREATE TABLE other (a)", "ok", "the next start creates its tables"),
        ("CREATE TABLE alembic_version AS SELECT '9999' AS version_num", "failed", "newer Signalbox"),
    ],
)
def test_a_ledger_is_judged_and_not_migrated(script, status, said):
    write_config()
    LEDGER.parent.mkdir()
    with closing(sqlite3.connect(LEDGER)) as db:
        db.execute(script)
        finding = doctor()["database"]
        assert db.execute("SELECT count(*) FROM sqlite_master").fetchone() == (1,)
    assert finding["status"] == status and said in finding["detail"]


def test_a_file_that_is_no_database():
    write_config()
    LEDGER.parent.mkdir()
    LEDGER.write_text("not a database, " * 100)
    assert "not a database" in doctor()["database"]["detail"]


def test_a_data_folder_that_cannot_be_made():
    write_config(data_dir="signalbox.toml/data")
    findings = doctor()
    assert findings["data_dir"]["status"] == findings["database"]["status"] == "failed"


@pytest.mark.slow
def test_postgresql_up_and_down():
    with postgres_server() as server:
        write_config(database_url=server.new_database())
        assert "creates its tables" in doctor()["database"]["detail"]
        with open_ledger(load_config(None)):
            assert "no feed failing" in doctor()["database"]["detail"]
    assert "database_url" in doctor()["database"]["fix"]


def test_the_sandbox_and_its_limits_are_named():
    program("bwrap")
    write_config(worker={"sandbox": "auto", "memory_mb": 300})
    assert doctor()["sandbox"]["detail"].startswith("bubblewrap: memory 300 MB (")


def test_no_sandbox_cannot_be_live():
    write_config(rules=[rule(mode="live")])
    assert doctor()["sandbox"]["status"] == "failed"


def test_missing_and_old_programs(tmp_path):
    write_config(worker={"sandbox": "auto"})
    os.environ["PATH"] = str(tmp_path)
    findings = doctor()
    assert "install the bubblewrap package" in findings["sandbox"]["fix"] and "PATH" in findings["git"]["detail"]
    Path("git").write_text("#!/bin/sh\necho git version 2.9.5\n")
    Path("git").chmod(0o755)
    assert "too old" in doctor()["git"]["detail"]


@pytest.mark.parametrize(
    ("version", "status"), [("2.31.9", "failed"), ("2.32.0", "warning"), ("2.37.7", "warning"), ("2.38.0", "ok")]
)
def test_a_git_that_cannot_merge_conflicts_is_a_warning(tmp_path, version, status):
    os.environ["PATH"] = str(tmp_path)
    Path("git").write_text(f"#!/bin/sh\necho 'git version {version} (Apple Git-143)'\n")
    Path("git").chmod(0o755)
    finding = doctor()["git"]
    assert (finding["status"], "git 2.38" in str(finding["fix"])) == (status, status == "warning")

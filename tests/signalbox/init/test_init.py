import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from router.slack.manifest import BOT_EVENTS, BOT_SCOPES
from signalbox.config.model import load_config
from signalbox.demo.remote import run_git
from tests.support.fakes.github.apps import ALL_EVENTS, USUAL_PERMISSIONS
from tests.support.harnesses.command import signalbox
from tests.support.harnesses.init import CONFIG, GITHUB, GITHUB_MANIFEST, SLACK, SLACK_MANIFEST, init, read, saved


def test_a_new_config_observes_and_lets_in_only_writers_and_named_members():
    init(*GITHUB, *SLACK)
    config = load_config(None)
    on_github, in_slack = config.rules
    assert not any(config.is_live(rule.name) for rule in config.rules) and not config.schedules
    assert (on_github.repos, on_github.steerers[0], len(set(on_github.steerers))) == (
        ("acme/api",),
        "permission:write",
        1,
    )
    assert (in_slack.channels, set(in_slack.steerers)) == (("C0GENERAL", "dm"), {"slack:U0MAINTNR", "permission:write"})
    assert all(rule.mention and rule.required_gates == ("plan", "change") for rule in config.rules)


def test_every_commented_example_is_valid():
    init(*GITHUB, *SLACK, "--deploy-workflow", "deploy.yml")
    CONFIG.write_text(re.sub(r"(?m)^# (\[\S+\]$|\w+ = )", r"\1", CONFIG.read_text()))
    config = load_config(None)
    assert len(config.rules) == 3 and config.schedules and config.rules[0].four_eyes
    assert config.repos["acme/api"].required_checks == ("test",)


def test_it_says_how_to_see_and_correct_the_detected_set_up():
    printed = " ".join(init(*GITHUB).split())
    for text in (printed, CONFIG.read_text()):
        assert "signalbox doctor --repo acme/api" in text and ".github/signalbox.toml" in text and "[repos" in text


def test_by_default_neither_app_needs_a_public_address():
    init(*GITHUB, *SLACK)
    app, slack = read(GITHUB_MANIFEST), read(SLACK_MANIFEST)
    assert not {"hook_attributes", "default_events"} & set(app) and app["public"] is False
    assert slack["settings"]["socket_mode_enabled"] and "url" not in SLACK_MANIFEST.read_text()
    assert slack["settings"]["interactivity"]["is_enabled"]
    assert slack["settings"]["event_subscriptions"]["bot_events"] == list(BOT_EVENTS)
    assert slack["oauth_config"]["scopes"] == {"bot": list(BOT_SCOPES)}
    assert slack["features"]["slash_commands"][0]["command"] == "/signalbox"
    assert slack["features"]["app_home"] == {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False}


def test_a_public_url_gets_webhooks_and_is_remembered():
    init(*GITHUB, *SLACK, "--public-url", "https://bot.example.com/team/")
    assert "Wrote" not in init()
    app, slack = read(GITHUB_MANIFEST), read(SLACK_MANIFEST)
    assert app["hook_attributes"] == {"url": "https://bot.example.com/team/webhooks/github"}
    assert sorted(app["default_events"]) == sorted(ALL_EVENTS)
    assert not slack["settings"]["socket_mode_enabled"]
    assert SLACK_MANIFEST.read_text().count('"https://bot.example.com/team/webhooks/slack"') == 3
    assert "SIGNALBOX_SLACK_SIGNING_SECRET=\n" in Path(".signalbox/secrets.env").read_text()


@pytest.mark.parametrize(
    ("flags", "differences"),
    [
        ((), {}),
        (("--scope", "answer"), {"contents": "read"}),
        (("--scope", "deploy"), {}),
        (("--deploy-workflow", "deploy.yml"), {"actions": "write"}),
        (("--deploy-environment", "production"), {"deployments": "write"}),
    ],
)
def test_the_app_asks_for_the_least_that_the_config_needs(flags, differences):
    init(*GITHUB, *flags)
    assert read(GITHUB_MANIFEST)["default_permissions"] == USUAL_PERMISSIONS | differences


def test_a_repository_for_slack_lets_nobody_in_from_github():
    init(*SLACK, "--repo", "acme/api")
    assert [(rule.source, rule.repos) for rule in load_config(None).rules] == [("slack", ("acme/api",))]
    assert GITHUB_MANIFEST.exists()
    assert "--create-app" in init(*SLACK)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_other_service_is_added_to_a_live_config_and_only_observes(encoding):
    init(*GITHUB)
    edited = CONFIG.read_text().replace('mode = "observe"', 'mode = "live"  # é').rstrip()
    CONFIG.write_bytes(before := edited.replace("\n", "\r\n").encode(encoding))
    assert "Added to signalbox.toml" in init("--member", "U0MAINTNR=maintainer")
    config = load_config(None)
    assert CONFIG.read_bytes().startswith(before) and not re.search("[^\r]\n", CONFIG.read_bytes().decode(encoding))
    assert [config.is_live(rule.name) for rule in config.rules] == [True, False]
    assert config.rules[1].repos == ("acme/api",) and config.people["maintainer"].slack == "U0MAINTNR"


def test_running_it_again_changes_nothing():
    flags = (*GITHUB, *SLACK, "--provider", "anthropic", "--deploy-workflow", "deploy.yml", "--name", "robot")
    init(*flags)
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert init(*flags).count("Kept") == 3
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "flags",
    [
        ("--repo", "acme/web"),
        ("--name", "robot"),
        ("--member", "U0REVIEWR"),
        ("--channel", "C0RANDOM0"),
        ("--scope", "deploy"),
        ("--provider", "openai"),
    ],
)
def test_a_flag_that_the_config_has_settled_is_refused_and_not_ignored(flags):
    init(*GITHUB, *SLACK, "--provider", "anthropic")
    before = CONFIG.read_bytes()
    outcome = signalbox("init", *flags)
    assert outcome.code == 1 and f"already settles {flags[0]}" in outcome.err and CONFIG.read_bytes() == before


def test_an_edited_manifest_is_replaced_only_on_request():
    init(*GITHUB)
    GITHUB_MANIFEST.write_text('{"name": "mine"}')
    assert "--force" in init() and read(GITHUB_MANIFEST) == {"name": "mine"}
    assert "--force" in signalbox("init", "--public-url", "https://bot.example.com").err
    assert "Replaced" in init("--force") and read(GITHUB_MANIFEST)["name"] == "signalbox-acme"


@pytest.mark.parametrize("text", ["mode = live\n", 'rules = [{name = "a", senders = ["x"]}]\n'])
def test_a_config_that_cannot_be_added_to_is_left_alone(text):
    CONFIG.write_text(text)
    outcome = signalbox("init", *SLACK)
    assert outcome.code == 1 and "signalbox.toml" in outcome.err
    assert CONFIG.read_text() == text and list(Path().iterdir()) == [CONFIG]


def test_text_stays_text_in_the_config():
    text = 'é😀 "\\n" \\ ] [[rules]] # </b> {x}'
    init(*GITHUB, "--provider", "ollama", "--model", text, "--deploy-environment", text)
    config = load_config(None)
    assert config.models.default.name == config.repos["acme/api"].deploy.environment == text
    assert len(config.rules) == 1


def test_names_are_taken_as_people_paste_them():
    repos = "https://github.com/acme/api/pull/7, git@github.com:acme/web.git acme/api"
    init(
        "--github",
        "--repo",
        repos,
        "--member",
        "U0MAINTNR",
        "--channel",
        "https://acme.slack.com/archives/C0GENERAL/p1",
    )
    on_github, in_slack = load_config(None).rules
    assert (on_github.repos, in_slack.channels) == (("acme/api", "acme/web"), ("C0GENERAL", "dm"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "no service is chosen"),
        (("--github",), "--repo OWNER/NAME"),
        (("--slack",), "--member ID"),
        (("--create-app",), "names no repository"),
        (("--repo", "api"), '--repo: "api" is not one repository'),
        (("--member", "@maintainer"), "Copy member ID"),
        (("--member", "U0MAINTNR=anyone?"), "not a login"),
        (("--member", "U0MAINTNR", "--channel", "#general"), "not a channel id"),
        (("--member", "U0MAINTNR", "--scope", "change"), "need a repository"),
        ((*GITHUB, "--no-slack", "--channel", "C0GENERAL"), "are for Slack"),
        ((*GITHUB, "--name", 'x"\nmode = "live'), "--name"),
        ((*GITHUB, "--provider", "ollama", "--model", "a\x1b[2Jb"), "control character"),
        ((*GITHUB, "--provider", "ollama"), "--model NAME"),
        ((*GITHUB, "--provider", "claude"), "'anthropic'"),
        ((*GITHUB, "--model", "some-model"), "--provider"),
        ((*GITHUB, "--provider", "openai-compatible", "--model", "m"), "base_url"),
        ((*GITHUB, "--public-url", "http://bot.example.com"), "https://"),
        ((*GITHUB, "--public-url", "https://localhost:8700"), "cannot reach"),
        ((*GITHUB, "--github-api-url", "github.example.com"), "https://"),
        ((*GITHUB, "--deploy-workflow", "a.yml", "--deploy-environment", "b"), "give one of"),
    ],
)
def test_a_bad_choice_is_one_line_and_writes_nothing(flags, said):
    outcome = signalbox("init", *flags)
    assert outcome.code == 1 and said in outcome.err and outcome.err.count("\n") == 1
    assert not list(Path().iterdir())


def test_on_a_terminal_it_asks_again_after_a_bad_answer_and_saves_secrets_unseen():
    run_git(Path(), "init", "--quiet")
    run_git(Path(), "remote", "add", "origin", "git@github.com:acme/api.git")
    services, people, model = ["y", "y", "", ""], ["maintainer", "U0MAINTNR", ""], ["claude", "", "", "model-key-123"]
    out = init(typed=[*services, *people, *model, "n", "xapp-wrong-one", "xoxb-bot-123", "xapp-app-123"])
    assert "not a Slack id" in out and "starts with xoxb-" in out and "manifest_json=" in out and "-123" not in out
    assert load_config(None).known_repos == ("acme/api",)
    assert saved() == {
        "ANTHROPIC_API_KEY": "model-key-123",
        "SIGNALBOX_SLACK_BOT_TOKEN": "xoxb-bot-123",
        "SIGNALBOX_SLACK_APP_TOKEN": "xapp-app-123",
    }
    assert stat.S_IMODE(Path(".signalbox/secrets.env").stat().st_mode) == 0o600
    assert ".signalbox" not in run_git(Path(), "status", "--porcelain", "--untracked-files=all")


def test_secrets_stay_out_of_git_in_a_data_folder_that_holds_other_things():
    run_git(Path(), "init", "--quiet")
    Path(".gitignore").write_text("build")
    CONFIG.write_text('data_dir = "."\n')
    init(*SLACK, *GITHUB)
    listed = run_git(Path(), "ls-files", "--others", "--exclude-standard").split()
    assert Path("secrets.env").exists() and Path(".gitignore").read_text().startswith("build\n")
    assert listed == [".gitignore", GITHUB_MANIFEST.name, CONFIG.name, SLACK_MANIFEST.name]


def test_it_writes_beside_the_config_that_it_is_given():
    assert "--config 'my team/bot.toml'" in init(*GITHUB, "--config", "my team/bot.toml")
    assert {path.name for path in Path("my team").iterdir()} == {"bot.toml", GITHUB_MANIFEST.name, ".signalbox"}


def test_help_imports_none_of_the_heavy_libraries():
    script = "import sys, signalbox.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stdout
    assert "signalbox.cli.setting_up" in loaded and not {"pydantic", "sqlalchemy", "aiohttp", "httpx"} & {
        *loaded.split()
    }

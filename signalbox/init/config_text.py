"""The commented parts of a new `signalbox.toml`."""

import json
from collections.abc import Mapping, Sequence

from rules.scope import Scope
from rules.validation import ANY_DM
from signalbox.init.options import InitOptions, Member
from signalbox.init.presets import Preset
from tickets.models.settings import ASSUMED_PRICE, DAILY_USD


def toml(value: str | Sequence[str] | Mapping[str, str]) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + " }"
    return f"[{', '.join(map(toml, value))}]"


def heading(name: str) -> str:
    return f"""\
# Signalbox's config. A running daemon takes up mode, name, contact, rules, schedules, people,
# budgets and repos when you save. Other keys need a restart.
# Secrets never go here: they are in the environment, or in secrets.env in data_dir.

# "observe" records what it would do and writes nothing outside. "live" acts.
mode = "observe"
# What people mention.
name = {toml(name)}
# The ledger, workspaces and secrets.env. Relative to this file.
# data_dir = ".signalbox"
# The console is served here. GitHub and Slack must reach it only if they send webhooks.
# listen = "127.0.0.1:8700"

# What one ticket may spend before it stops and asks.
# [budgets.ticket]
# steps = 200
# minutes = 60

# What everything together may spend in a day. At the cap, work waits until midnight UTC. false turns it off.
# For a model of unknown price that is {DAILY_USD / ASSUMED_PRICE:g} million tokens. To change those, set `tokens`.
[budgets.day]
usd = {DAILY_USD:g}
"""


LAPTOP = """
[timing]
# What was asked while the laptop was shut is still picked up, if it is no older than this.
catch_up_hours = 96
"""

NO_MODEL = """
# Without this table, ANTHROPIC_API_KEY or OPENAI_API_KEY picks the model.
# [models.default]
# provider = "ollama"
# name = "some-model"
"""


def model(keys: Mapping[str, str]) -> str:
    lines = "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())
    return f"\n# It works and triages. [models.triage] can name a cheaper one for triage.\n[models.default]\n{lines}"


def github_site(api_url: str) -> str:
    return f"\n[github]\napi_url = {toml(api_url)}\n"


def deploy(repo: str, action: Mapping[str, str]) -> str:
    return f"""
[repos.{toml(repo)}]
# What follows an approved merge.
deploy = {toml(action)}
# Without this, every check must be green, and there must be one.
# required_checks = ["test"]
"""


def person(member: Member) -> str:
    assert member.github
    return f"""
# One person, with the same rights on both services.
[people.{toml(member.github)}]
github = {toml(member.github)}
slack = {toml(member.slack)}
"""


def github_rule(name: str, options: InitOptions, *, only_observes: bool) -> str:
    who = "Only you." if options.preset is Preset.SOLO else "Whoever can push to the repository."
    return f"""
# Requests on GitHub. The first rule that matches decides, and what matches none is dropped.
[[rules]]
name = {toml(name)}
source = "github"
{_OBSERVING if only_observes else ""}repos = {toml(options.repos)}
# {who} Logins, "team:ORG/SLUG" and "group:NAME" can be listed.
senders = {toml([_on_github(options)])}
mention = true
# "open" starts a ticket at once. "triage" first asks the model whether it is work.
action = "open"
{_authority(options.effective_scope, options.preset)}"""


def slack_rule(name: str, options: InitOptions, *, only_observes: bool) -> str:
    repos = f"# What its tickets may read and change.\nrepos = {toml(options.repos)}\n" if options.repos else ""
    senders = [member.slack for member in options.members]
    whose = "your reviews" if options.preset is Preset.SOLO else "the reviews of whoever can push"
    writers = f"# {toml(_on_github(options))} lets {whose} reach its tickets.\n" if options.repos else ""
    return f"""
# Requests in Slack. Invite the app to each channel that is listed.
[[rules]]
name = {toml(name)}
source = "slack"
{_OBSERVING if only_observes else ""}channels = {toml(list(dict.fromkeys((*options.channels, ANY_DM))))}
{repos}# Member ids. "slack-group:ID" is a user group, and "slack:members" the whole workspace, less guests.
{writers}senders = {toml([*senders, _on_github(options)] if options.repos else senders)}
mention = true
# The model decides whether to answer, open a ticket or pass the message to one.
action = "triage"
{_authority(options.effective_scope if options.repos else Scope.ANSWER, options.preset)}"""


def ideas(options: InitOptions) -> str:
    repo = options.repos[0]
    return f"""
# Set-up and checks are detected: `signalbox doctor --repo {repo}` shows them and tries them.
# To correct them, give setup and check in the repository's .github/signalbox.toml, or in [repos.{toml(repo)}] here.

# A ticket when the default branch goes red.
# [[rules]]
# name = "red-branch"
# events = ["ci.failed"]
# repos = [{toml(repo)}]
# senders = {toml([_on_github(options)])}
# action = "open"
# scope = "change"
# report_to = {toml(repo)}

# A ticket at set times. It can also report to a Slack channel, by its id.
# [[schedules]]
# name = "weekly-summary"
# cron = "0 9 * * MON"
# timezone = "UTC"
# prompt = "Summarise last week's commits."
# repo = {toml(repo)}
# report_to = {toml(repo)}
"""


_OBSERVING = '# The rest of this file is live. Remove this line to make the rule live too.\nmode = "observe"\n'


def _on_github(options: InitOptions) -> str:
    return options.owner if options.preset is Preset.SOLO and options.owner else "permission:write"


def _authority(scope: Scope, preset: Preset | None) -> str:
    return f"""\
# "answer" only replies, "change" also opens pull requests, "deploy" also merges them.
scope = {toml(scope.value)}
{_drafts(scope, preset) if preset and preset.opens_drafts and scope.gates else _approvals(scope, preset)}"""


def _approvals(scope: Scope, preset: Preset | None) -> str:
    gates = f"gates = {toml(preset.gates(scope))}\n" if preset and scope.gates else ""
    return f"""\
{gates}# The senders approve each plan, change and deploy. With this, nobody approves their own request.
# four_eyes = true
"""


def _drafts(scope: Scope, preset: Preset) -> str:
    merging = (
        "It merges only once a sender has approved that."
        if scope is Scope.DEPLOY
        else 'It cannot merge. If you widen scope to "deploy", add "deploy" here too.'
    )
    return f"""\
# Changes go straight to draft pull requests, and the review on GitHub is the approval. It still
# asks before it pushes to a protected path, such as a workflow, or after reading an outsider's text.
draft = true
# {merging}
gates = {toml(preset.gates(scope))}
"""

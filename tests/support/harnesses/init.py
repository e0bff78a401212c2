"""Running `signalbox init`, and reading what it wrote."""

import json
from pathlib import Path

from signalbox.config.model import load_config
from signalbox.config.secrets_file import SecretsFile
from tests.support.harnesses.command import signalbox

CONFIG, GITHUB_MANIFEST, SLACK_MANIFEST = map(
    Path, ("signalbox.toml", "github-app-manifest.json", "slack-app-manifest.json")
)
GITHUB = ("--github", "--repo", "acme/api")
SLACK = ("--slack", "--member", "U0MAINTNR", "--channel", "C0GENERAL")


def init(*args, **options):
    outcome = signalbox("init", *args, **options)
    assert outcome.code == 0, outcome.err
    return outcome.out


def read(manifest):
    return json.loads(manifest.read_text())


def saved():
    return SecretsFile(load_config(None)).read()

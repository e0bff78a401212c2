"""Connecting Slack, whose apps are created and installed on its own site."""

from router.slack.manifest import APPS_PAGE, creation_link
from signalbox.config.model import Config
from signalbox.config.secrets_file import SecretsFile
from signalbox.config.services import slack_channels
from signalbox.init.files import shown
from signalbox.init.manifests import ManifestFile
from signalbox.init.questions import ask_secret
from signalbox.render.display import say

_BOT_TOKEN = "SIGNALBOX_SLACK_BOT_TOKEN"
_APP_TOKEN = "SIGNALBOX_SLACK_APP_TOKEN"
_SIGNING_SECRET = "SIGNALBOX_SLACK_SIGNING_SECRET"
# How each one starts, and where Slack shows it.
_SECRETS = {
    _BOT_TOKEN: ("xoxb-", "Install App → Install to Workspace → Bot User OAuth Token"),
    _APP_TOKEN: ("xapp-", "Basic Information → App-Level Tokens → Generate, with the scope connections:write"),
    _SIGNING_SECRET: ("", "Basic Information → App Credentials → Signing Secret"),
}


def connect_slack(config: Config, manifest: ManifestFile, *, may_ask: bool) -> list[str]:
    """Returns the steps that remain."""
    secrets, over_http = SecretsFile(config), manifest.public_url is not None
    missing = [name for name in (_BOT_TOKEN, _SIGNING_SECRET if over_http else _APP_TOKEN) if not secrets.has(name)]
    steps = []
    if may_ask:
        if _BOT_TOKEN in missing:
            say("\nOpen this to create the Slack app from its manifest:")
            say(creation_link(manifest.content), "dim", indent=2)
        missing = _ask_for(missing, secrets)
    if _BOT_TOKEN in missing:
        steps.append(f"At {APPS_PAGE}, create an app “From a manifest”, and paste {shown(manifest.path)}.")
    if missing:
        secrets.save(dict.fromkeys(missing, ""))
        places = "".join(f"\n{name}: {_SECRETS[name][1]}" for name in missing)
        steps.append(f"Fill in {shown(secrets.path)} from the Slack app's settings:{places}")
    if channels := slack_channels(config):
        steps.append(f"In Slack, type /invite @{config.name.lower()} in {', '.join(channels)}.")
    if over_http:
        steps.append("Once the daemon runs, verify the Request URL under Event Subscriptions in the Slack app.")
    return steps


def _ask_for(names: list[str], secrets: SecretsFile) -> list[str]:
    """Stops at the first that is skipped, since the daemon refuses an app token without a bot token."""
    for position, name in enumerate(names):
        prefix, place = _SECRETS[name]
        say(f"\nIn the app's settings: {place}", "dim")
        if not (value := ask_secret(name, prefix)):
            return names[position:]
        secrets.save({name: value})
    return []

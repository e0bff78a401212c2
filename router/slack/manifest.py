"""What the Slack app must be granted and subscribed to, and the manifest from which Slack creates it."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

WEBHOOK_PATH = "/webhooks/slack"
APPS_PAGE = "https://api.slack.com/apps"
_MAX_NAME = 35
_MAX_COMMAND = 32
BOT_SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "mpim:history",
    "mpim:read",
    "reactions:write",
    "users:read",
)
GROUPS_SCOPE = "usergroups:read"  # only for a config that names a user group
BOT_EVENTS = ("app_mention", "message.channels", "message.groups", "message.im", "message.mpim")


def app_manifest(name: str, public_url: str | None, scopes: Sequence[str] = BOT_SCOPES) -> dict[str, Any]:
    """Without a public URL, everything arrives over Socket Mode."""

    def address(key: str) -> dict[str, str]:
        return {key: public_url + WEBHOOK_PATH} if public_url else {}

    command = {
        "command": f"/{name.lower()}"[:_MAX_COMMAND],
        "description": "Ask for something, or see what is being worked on",
        "usage_hint": "status, or a request",
        "should_escape": True,
    }
    return {
        "display_information": {
            "name": name[:_MAX_NAME],
            "description": "Works on your requests, and stops at each gate until a person approves.",
        },
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": name.lower()[:_MAX_NAME], "always_online": True},
            "slash_commands": [command | address("url")],
        },
        "oauth_config": {"scopes": {"bot": list(scopes)}},
        "settings": {
            "event_subscriptions": {**address("request_url"), "bot_events": list(BOT_EVENTS)},
            "interactivity": {"is_enabled": True, **address("request_url")},
            "socket_mode_enabled": not public_url,
            "token_rotation_enabled": False,  # a rotating token would die within twelve hours
        },
    }


def creation_link(manifest: dict[str, Any]) -> str:
    return f"{APPS_PAGE}?new_app=1&manifest_json={quote(json.dumps(manifest, separators=(',', ':')), safe='')}"

"""What the Slack app must be granted and subscribed to. Anything more is unused."""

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

"""The team whose history is generated: its places, its people and its config."""

REPOS = [f"acme/service-{number}" for number in range(20)]
PUBLIC_REPOS = REPOS[::2]
CHANNELS = [f"C{number:08}" for number in range(5)]
MAINTAINERS = [f"maintainer-{number}" for number in range(30)]
VISITORS = [f"visitor-{number}" for number in range(300)]
OWN_LOGIN = "signalbox[bot]"

CONFIG = f"""\
mode = "live"
listen = "127.0.0.1:0"

[people.maintainer]
github = "{MAINTAINERS[0]}"

[[rules]]
name = "barred"
senders = ["spammer"]
action = "drop"

[[rules]]
name = "red-main"
events = ["ci.failed"]
repos = ["{REPOS[0]}"]
senders = ["permission:write"]
action = "open"
scope = "change"

[[rules]]
name = "labelled"
events = ["issues.labeled"]
labels = ["agent"]
senders = ["permission:write"]
action = "open"
scope = "change"

[[rules]]
name = "musings"
senders = ["permission:write"]
mention = true
text = "(?i)thanks|wonder"

[[rules]]
name = "maintainers"
repos = {REPOS}
senders = ["permission:write"]
mention = true
action = "open"
scope = "change"

[[rules]]
name = "slack"
channels = {CHANNELS}
senders = ["slack:members"]
mention = true
action = "open"
"""
# Lets visitors ask, and sends what maintainers muse about straight to a ticket.
PROPOSED = (
    CONFIG.replace('text = "(?i)thanks|wonder"', 'text = "(?i)thanks|wonder"\naction = "open"')
    + '\n[[rules]]\nname = "public"\nsenders = ["anyone"]\nmention = true\nper_sender_per_day = 1\n'
)

"""A fake Slack as people use it. What they do is delivered before the helper returns, unless nothing listens."""

import hashlib
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor, wait
from urllib.parse import urlencode

import httpx

from tests.support.fakes.slack_server import SlackServer
from tests.support.fakes.slack_workspace import BOT, GENERAL, TEAM, described

SIGNING_SECRET = "slack-signing-secret-0123456789"
VERIFICATION_TOKEN = "deprecated-verification-token"
_ENVELOPE_TYPES = {"event_callback": "events_api", "block_actions": "interactive", None: "slash_commands"}


def as_slack_writes(text):
    """What Slack makes of typed text."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@signalbox", f"<@{BOT}>")


def signed(body, secret=SIGNING_SECRET, age=0):
    sent_at = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{sent_at}:".encode() + body, hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": sent_at, "X-Slack-Signature": f"v0={digest}"}


def http_body(payload):
    if "command" in payload:
        return urlencode(payload).encode()
    is_event = "event" in payload or payload["type"] in ("url_verification", "app_rate_limited")
    return (json.dumps(payload) if is_event else urlencode({"payload": json.dumps(payload)})).encode()


def markdown_of(message):
    texts = (block["text"] for block in message["blocks"] if block["type"] in ("markdown", "section"))
    return "".join(text if isinstance(text, str) else text["text"] for text in texts)


def footer_of(message):
    """The small print under a request: how to decide, or who did."""
    last = message["blocks"][-1]
    return "\n".join(element["text"] for element in last["elements"]) if last["type"] == "context" else ""


def buttons_of(message):
    rows = (block["elements"] for block in message.get("blocks", ()) if block["type"] == "actions")
    return {button["text"]["text"]: button for row in rows for button in row}


def thread_of(message):
    """Its name in the ledger."""
    return f"slack:{message['channel']}:{message.get('thread_ts', message['ts'])}"


class FakeSlack(SlackServer):
    def __init__(self):
        super().__init__()
        self.webhook_url = None  # without one, deliveries go to the newest socket
        self.is_delivering = True
        self._http = httpx.Client(trust_env=False, verify=False, timeout=30)
        self._echoing = ThreadPoolExecutor(1)
        self._echoes = []

    def close(self):
        self.is_delivering = False
        super().close()
        self._echoing.shutdown(cancel_futures=True)
        self._http.close()

    def post(self, user, text, channel=GENERAL, *, files=None, ago=0, **fields):
        """`text` is as typed, with `@signalbox` for the mention. `files` maps names to bytes."""
        if self.users.get(user, {}).get("is_bot"):
            fields["bot_id"] = f"B{user[1:]}"
        if files:
            attached = [described(self.add_file(name, content)) for name, content in files.items()]
            fields |= {"subtype": "file_share", "files": attached}
        if ago:
            fields["ts"] = f"{float(self.next_ts()) - ago:.6f}"
        message = self.add_message(channel, user=user, text=as_slack_writes(text), **fields)
        self.announce(dict(message))
        return message

    def reply(self, user, to, text, **fields):
        return self.post(user, text, to["channel"], thread_ts=to.get("thread_ts", to["ts"]), **fields)

    def dm(self, user, text, **fields):
        return self.post(user, text, self.open_dm(user), **fields)

    def edit(self, message, text):
        edit = {"user": message["user"], "ts": self.next_ts()}
        self.announce(self.change(message, text=as_slack_writes(text), edited=edit))

    def unfurl(self, message):
        self.announce(self.change(message, attachments=[{"title": "A page", "text": "Its first words"}]))

    def press(self, user, message, label="Approve"):
        """Pass a copy of `message` from before it was updated, to press a button that is no longer there."""
        container = {"type": "message", "message_ts": message["ts"], "thread_ts": message.get("thread_ts")}
        payload = {
            "type": "block_actions",
            "token": VERIFICATION_TOKEN,
            "user": {"id": user, "team_id": self.users[user]["team_id"]},
            "channel": {"id": message["channel"]},
            "container": container,
            "message": message,
            "actions": [buttons_of(message)[label] | {"action_ts": self.next_ts()}],
        }
        self.deliver(payload)
        return payload

    def command(self, user, text, channel=GENERAL, **fields):
        """`/signalbox TEXT`."""
        trigger = self.next_id("trigger.")
        self.commands[trigger] = {"channel": channel, "user": user, "thread_ts": None}
        payload = {
            "token": VERIFICATION_TOKEN,
            "team_id": TEAM,
            "channel_id": channel,
            "user_id": user,
            "command": "/signalbox",
            "text": as_slack_writes(text),
            "trigger_id": trigger,
            "response_url": f"{self.url}/commands/{trigger}",
        } | fields
        self.deliver(payload)
        return payload

    def messages(self, where=None):
        """Copies of what Signalbox posted: anywhere, in a channel, or in a message's thread. Not its files."""
        with self.lock:
            return [dict(each) for each in self._ours(where) if "blocks" in each]

    def posts(self, where=None):
        return [markdown_of(each) for each in self.messages(where)]

    def uploads(self, where=None):
        with self.lock:
            files = (self.files[file["id"]] for each in self._ours(where) for file in each.get("files", ()))
            return [(file["name"], file["content"].decode()) for file in files]

    def whispered(self, user=None):
        return [markdown_of(each) for each in self.whispers if user in (None, each["user"])]

    def request(self, where=None):
        """The newest message that still has buttons."""
        return [each for each in self.messages(where) if buttons_of(each)][-1]

    def callback(self, event):
        return {
            "type": "event_callback",
            "token": VERIFICATION_TOKEN,
            "team_id": TEAM,
            "event_id": self.next_id("Ev"),
            "event": event,
            "authorizations": [{"team_id": TEAM, "user_id": BOT, "is_bot": True}],
        }

    def announce(self, event):
        """As with both subscriptions, a mention outside a DM arrives twice."""
        channel = self.channels[event["channel"]]
        if channel["is_member"]:
            kind = "im" if channel.get("is_im") else "group" if channel["is_private"] else "channel"
            self.deliver(self.callback(event | {"channel_type": "mpim" if channel.get("is_mpim") else kind}))
            if f"<@{BOT}>" in event.get("text", "") and kind != "im":
                self.deliver(self.callback(event | {"type": "app_mention"}))

    def deliver(self, payload):
        """Returns whether it was acknowledged."""
        if self.is_delivering and self.webhook_url:
            try:
                return self.send_http(http_body(payload)).is_success
            except httpx.TransportError:
                return False
        connection = next(reversed(self.connections), None)
        if not (self.is_delivering and connection and connection.delivers):
            return False
        return self.send_envelope(_ENVELOPE_TYPES[payload.get("type")], payload, connection).result(30)

    def send_http(self, body, headers=None):
        return self._http.post(self.webhook_url, content=body, headers=signed(body) if headers is None else headers)

    def echo(self, event):
        self._echoes.append(self._echoing.submit(self.announce, event))

    def wait_for_echoes(self):
        """Returns how many there have been."""
        echoes = list(self._echoes)
        wait(echoes)
        return len(echoes)

    def _ours(self, where):
        ours = [each for each in self.history if each.get("user") == BOT]
        if isinstance(where, dict):
            return [each for each in ours if thread_of(each) == thread_of(where)]
        return [each for each in ours if where in (None, each["channel"])]

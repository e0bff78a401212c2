"""A Slack workspace and its Web API, with the limits and errors that Slack documents."""

import re
import threading
import time
from itertools import count

from router.slack.manifest import BOT_SCOPES

TEAM, BOT, BOT_ID = "T0ACME000", "U0SIGNALBOX", "B0SIGNALBOX"
MAINTAINER, REVIEWER, GUEST, OUTSIDER, OTHER_BOT = "U0MAINTNR", "U0REVIEWR", "U0GUEST00", "U0OUTSIDE", "U0OTHERBOT"
GENERAL, RANDOM, PRIVATE, UNJOINED = "C0GENERAL", "C0RANDOM0", "C0PRIVATE", "C0UNJOINED"


class ApiError(Exception):
    def __init__(self, code, **details):
        self.body = {"ok": False, "error": code, **details}


def dm_of(user):
    return f"D{user[1:]}"


class Workspace:
    """A method such as `chat_postMessage` answers the API call of that name."""

    url: str

    def __init__(self):
        self.lock = threading.RLock()
        self.scopes = set(BOT_SCOPES)
        self.page_size = 200
        self.users = {}
        self.groups = []
        self.channels = {}
        self.members = {}  # of each channel
        self.history = []  # every message of every channel, oldest first
        self.files = {}
        self.whispers = []
        self.reactions = []
        self.share_after_reads = 0  # Slack shares an upload some time after it has said yes
        self._unshared = []
        self._last_micros = 0
        self._numbers = count(1)
        for user in (MAINTAINER, REVIEWER):
            self.add_user(user)
        self.add_user(GUEST, is_restricted=True)
        self.add_user(OUTSIDER, team_id="T0ELSEWHERE")
        self.add_user(BOT, is_bot=True)
        self.add_user(OTHER_BOT, is_bot=True)
        self.add_channel(GENERAL)
        self.add_channel(RANDOM)
        self.add_channel(PRIVATE, is_private=True)
        self.add_channel(UNJOINED, is_member=False)

    def add_user(self, user, **fields):
        self.users[user] = {"id": user, "team_id": TEAM, "name": user[2:].lower(), "is_bot": False, **fields}

    def add_channel(self, channel, **fields):
        usual = {"name": channel[2:].lower(), "is_private": False, "is_member": True, "is_archived": False}
        self.channels[channel] = {"id": channel, **usual, **fields}

    def open_dm(self, user):
        usual = {"id": dm_of(user), "is_im": True, "user": user, "is_member": True, "is_archived": False}
        return self.channels.setdefault(dm_of(user), usual)["id"]

    def next_ts(self):
        with self.lock:
            self._last_micros = max(self._last_micros + 1, time.time_ns() // 1000)
            return f"{self._last_micros // 10**6}.{self._last_micros % 10**6:06}"

    def next_id(self, prefix):
        return f"{prefix}{next(self._numbers):09}"

    def add_message(self, channel, **fields):
        with self.lock:
            given = {name: value for name, value in fields.items() if value is not None}
            message = {"type": "message", "channel": channel, "ts": self.next_ts(), "team": TEAM, **given}
            self.history.append(message)
            self.history.sort(key=lambda each: each["ts"])
            return message

    def add_file(self, name, content, **fields):
        file_id = self.next_id("F")
        address = f"{self.url}/files/{file_id}"
        usual = {"name": name, "mimetype": "text/plain", "size": len(content), "url_private_download": address}
        self.files[file_id] = {"id": file_id, **usual, **fields, "content": content}
        return self.files[file_id]

    def echo(self, event):
        """Slack tells an app of its own writes too."""

    def auth_test(self):
        return {"user_id": BOT, "bot_id": BOT_ID, "user": "signalbox", "team_id": TEAM, "team": "Acme"}

    def users_info(self, user):
        if user not in self.users:
            raise ApiError("user_not_found")
        return {"user": self.users[user]}

    def usergroups_list(self, include_disabled="false", include_users="false"):
        if "usergroups:read" not in self.scopes:
            raise ApiError("missing_scope", needed="usergroups:read")
        listed = [each for each in self.groups if include_disabled == "true" or not each["date_delete"]]
        return {"usergroups": listed if include_users == "true" else [each | {"users": None} for each in listed]}

    def users_conversations(self, types, exclude_archived="false", user=None, **paging):
        joined = [
            each
            for each in self.channels.values()
            if each["is_member"] and _type_of(each) in types.split(",")
            if not (each["is_archived"] and exclude_archived == "true")
            if user is None or each["id"] == dm_of(user) or user in self.members.get(each["id"], ())
        ]
        return self._page("channels", joined, **paging)

    def conversations_info(self, channel):
        found = self.channels.get(channel)
        if found is None or not (found["is_member"] or _type_of(found) == "public_channel"):
            raise ApiError("channel_not_found")
        return {"channel": found}

    def conversations_history(self, channel, oldest="0", latest="9", include_all_metadata="false", **paging):
        shown = [
            self._read_back(each, include_all_metadata)
            for each in reversed(self._messages_in(channel))
            if oldest < each["ts"] < latest and ("thread_ts" not in each or each.get("subtype") == "thread_broadcast")
        ]
        return self._page("messages", shown, **paging)

    def conversations_replies(self, channel, ts, oldest="0", include_all_metadata="false", **paging):
        parent = self._read_back(self._message(channel, ts, "thread_not_found"), include_all_metadata)
        replies = [each for each in self._messages_in(channel) if each.get("thread_ts") == ts and each["ts"] > oldest]
        page = self._page("messages", [self._read_back(each, include_all_metadata) for each in replies], **paging)
        self._share_due()
        return page | {"messages": [parent, *page["messages"]]}

    def chat_postMessage(self, channel, text, blocks, thread_ts=None, metadata=None, **_):
        channel = self.open_dm(channel) if channel in self.users else channel
        self._require_writable(channel)
        _check_blocks(blocks)
        is_kept = metadata and re.fullmatch(r"[\w-]+", metadata["event_type"])
        content = {"text": text, "blocks": blocks, "metadata": metadata if is_kept else None}
        message = self.add_message(channel, user=BOT, bot_id=BOT_ID, thread_ts=thread_ts, **content)
        self.echo(dict(message))
        return {"channel": channel, "ts": message["ts"], "message": message}

    def chat_update(self, channel, ts, text, blocks, **_):
        self._require_writable(channel)
        message = self._message(channel, ts, "message_not_found")
        if message.get("user") != BOT:
            raise ApiError("cant_update_message")
        if len(text.encode()) > 4000:
            raise ApiError("msg_too_long")
        _check_blocks(blocks)
        self.echo(self.change(message, text=text, blocks=blocks, edited={"user": BOT_ID, "ts": self.next_ts()}))
        return {"channel": channel, "ts": ts}

    def chat_postEphemeral(self, channel, user, text, blocks, thread_ts=None, **_):
        self._require_writable(channel)
        _check_blocks(blocks)
        self.whispers.append({"channel": channel, "user": user, "thread_ts": thread_ts, "text": text, "blocks": blocks})
        return {"message_ts": self.next_ts()}

    def reactions_add(self, channel, timestamp, name):
        self._require_writable(channel)
        self._message(channel, timestamp, "message_not_found")
        if (channel, timestamp, name) in self.reactions:
            raise ApiError("already_reacted")
        self.reactions.append((channel, timestamp, name))
        return {}

    def files_info(self, file):
        if "files:read" not in self.scopes:
            raise ApiError("missing_scope", needed="files:read")
        if file not in self.files:
            raise ApiError("file_not_found")
        return {"file": described(self.files[file])}

    def files_getUploadURLExternal(self, filename, length):
        file = self.add_file(filename, b"", size=int(length))
        return {"file_id": file["id"], "upload_url": f"{self.url}/upload/{file['id']}"}

    def files_completeUploadExternal(self, files, channel_id, thread_ts=None):
        self._require_writable(channel_id)
        file = self.files[files[0]["id"]]
        if len(file["content"]) != file["size"]:
            raise ApiError("file_not_found")
        self._unshared.append([self.share_after_reads + 1, channel_id, thread_ts, file])
        self._share_due()
        return {"files": files}

    def change(self, message, **changes):
        """Returns the event that tells of it."""
        with self.lock:
            before = dict(message)
            message.update(changes)
            event = {"type": "message", "subtype": "message_changed", "hidden": True, "channel": message["channel"]}
            return event | {"ts": self.next_ts(), "message": dict(message), "previous_message": before}

    def _share_due(self):
        for waiting in list(self._unshared):
            waiting[0] -= 1
            if waiting[0] == 0:
                _, channel, thread_ts, file = waiting
                self._unshared.remove(waiting)
                shared = {"subtype": "file_share", "text": "", "files": [described(file)]}
                self.echo(dict(self.add_message(channel, user=BOT, thread_ts=thread_ts, **shared)))

    def _messages_in(self, channel):
        if not self.conversations_info(channel)["channel"]["is_member"]:
            raise ApiError("not_in_channel")
        return [each for each in self.history if each["channel"] == channel]

    def _require_writable(self, channel):
        self._messages_in(channel)
        if self.channels[channel]["is_archived"]:
            raise ApiError("is_archived")

    def _message(self, channel, ts, otherwise):
        for each in self._messages_in(channel):
            if each["ts"] == ts:
                return each
        raise ApiError(otherwise)

    def _read_back(self, message, include_all_metadata):
        shown = {name: value for name, value in message.items() if name != "channel"}
        if "metadata" in shown and include_all_metadata != "true":
            shown["metadata"] = {"event_type": shown["metadata"]["event_type"]}
        if replies := [each["ts"] for each in self.history if each.get("thread_ts") == message["ts"]]:
            shown |= {"thread_ts": message["ts"], "reply_count": len(replies), "latest_reply": replies[-1]}
        return shown

    def _page(self, field, items, limit="100", cursor="0"):
        end = int(cursor) + min(int(limit), self.page_size)
        return {field: items[int(cursor) : end], "response_metadata": {"next_cursor": str(end) * (end < len(items))}}


def described(file):
    return {name: value for name, value in file.items() if name != "content"}


def _type_of(channel):
    if channel.get("is_im") or channel.get("is_mpim"):
        return "im" if channel.get("is_im") else "mpim"
    return "private_channel" if channel["is_private"] else "public_channel"


def _check_blocks(blocks):
    markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
    sections = [block["text"]["text"] for block in blocks if block["type"] == "section"]
    if sum(map(len, markdown)) > 12_000:
        raise ApiError("msg_blocks_too_long")
    # Slack turns Markdown into blocks of other types, and those count.
    headings = sum(len(re.findall(r"^#+ ", text, re.MULTILINE)) for text in markdown)
    if len(blocks) + 2 * headings > 50 or not all([*markdown, *sections]) or any(len(text) > 3000 for text in sections):
        raise ApiError("invalid_blocks")

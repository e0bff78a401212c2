"""One conversation as its people see it, on either service."""

import re
from dataclasses import dataclass
from itertools import cycle

from router.github.marker import key_of, unmarked
from tests.support.fakes.slack import buttons_of, markdown_of, thread_of
from tests.support.fakes.slack_workspace import GUEST, MAINTAINER, REVIEWER
from tests.support.fakes.slack_workspace import OUTSIDER as FROM_ELSEWHERE
from tests.support.rig.world import REPO

REQUESTER, APPROVER, OUTSIDER = "maintainer", "reviewer", "visitor"
_SLACK_USERS = {REQUESTER: MAINTAINER, APPROVER: REVIEWER, OUTSIDER: GUEST}
STRANGER_NAMES = [f"stranger-{number}" for number in range(12)]
_SLACK_USERS |= dict(zip(STRANGER_NAMES, cycle([GUEST, FROM_ELSEWHERE])))


@dataclass(frozen=True)
class Shown:
    """A post of Signalbox's."""

    text: str
    key: str | None
    digest: str | None = None  # that it offers for approval
    message: dict | None = None  # that has the buttons


class GitHubThread:
    def __init__(self, github, number=None):
        self._github = github
        self.number = number
        self.lock = github._lock  # nothing can be read from the service while it is held

    @property
    def name(self):
        return f"github:{REPO}#{self.number}"

    def say(self, who, text):
        if self.number is None:
            self.number = self._github.open_issue(who, "A request", text)
        else:
            self._github.comment(who, self.number, text)

    def shown(self):
        comments = self._github.comments_on(self.number)
        return [shown_on_github(each) for each in comments if each["user"]["login"] == self._github.login]


class SlackThread:
    def __init__(self, slack, channel):
        self._slack = slack
        self._channel = channel
        self._first = None
        self.lock = slack.lock

    @property
    def name(self):
        return thread_of(self._first)

    def say(self, who, text):
        if self._first is None:
            self._first = self._slack.post(_SLACK_USERS[who], text, self._channel)
        else:
            self._slack.reply(_SLACK_USERS[who], self._first, text)

    def press(self, who, request, label):
        self._slack.press(_SLACK_USERS[who], request.message, label)

    def shown(self):
        return [shown_in_slack(each) for each in self._slack.messages(self._first)]


def shown_on_github(comment):
    digest = re.search(r"^@signalbox approve (\w{12})$", comment["body"], re.MULTILINE)
    return Shown(unmarked(comment["body"]), key_of(comment["body"]), digest and digest[1])


def shown_in_slack(message):
    key, button = message["metadata"]["event_payload"]["key"], buttons_of(message).get("Approve")
    return Shown(markdown_of(message), key, button and button["value"], message)

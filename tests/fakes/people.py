"""The fake GitHub as people use it. Whatever they do arrives as a signed webhook."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import httpx

from router.github.marker import key_of
from signalbox.demo.github import signed_headers, timestamp, user
from tests.fakes.github import FakeGitHubApi


class FakeGitHub(FakeGitHubApi):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.deliveries = []
        self.is_delivering = True
        self._http = httpx.Client(trust_env=False, timeout=20, verify=False)  # plain HTTP; spares loading certificates
        self._echoer = ThreadPoolExecutor(1)
        self._echoes = []

    def close(self):
        self._echoer.shutdown(cancel_futures=True)
        self._http.close()
        super().close()

    def post_webhook(self, event, body, **headers):
        return self._http.post(
            self.webhook_url, content=body, headers=signed_headers(self.secret, event, body) | headers
        )

    def deliver(self, event, payload):
        body = json.dumps(payload).encode()
        self.deliveries.append((event, json.loads(body)))
        if self.is_delivering:
            self.post_webhook(event, body).raise_for_status()

    def echo(self, event, payload):
        body = json.dumps(payload).encode()

        def deliver_once():
            with suppress(httpx.HTTPError):  # GitHub never retries
                self.post_webhook(event, body)

        if self.webhook_url:
            self._echoes.append(self._echoer.submit(deliver_once))

    def wait_for_echoes(self):
        wait(list(self._echoes))
        return len(self._echoes)

    def edit_comment(self, login, number, comment, body):
        changes = {"body": {"from": comment["body"]}}
        comment.update(body=body, updated_at=timestamp())
        parts = {"issue": self.as_issue(number), "comment": comment, "changes": changes}
        self.deliver("issue_comment", self.payload("edited", login, **parts))

    def edit_issue(self, login, number, body):
        issue = self.issues[number]
        changes = {"body": {"from": issue["body"]}}
        issue.update(body=body, updated_at=timestamp())
        self.deliver("issues", self.payload("edited", login, issue=issue, changes=changes))

    def label(self, login, number, name):
        issue = self.issues[number]
        issue.update(labels=[*issue["labels"], {"name": name}], updated_at=timestamp())
        self.deliver("issues", self.payload("labeled", login, issue=issue, label={"name": name}))

    def open_pull(self, login, title, files, *, from_fork=False):
        branch = f"{login}-patch"
        head = self.remote.commit(branch, files, title)
        pull = self._add_pull(login, title, None, branch, "main")
        self.remote.git("update-ref", f"refs/pull/{pull['number']}/head", head)
        if from_fork:
            self.remote.git("update-ref", "-d", f"refs/heads/{branch}")
            pull["head"]["repo"] = {"id": 2, "full_name": f"{login}/fork"}
        self.deliver("pull_request", self.payload("opened", login, pull_request=pull))
        return pull["number"]

    def review(self, login, number, body=None, *, state="commented", inline=()):
        """As on GitHub, inline comments come with a review event even if the review has no text."""
        place = {"path": "greet.sh", "line": 1, "diff_hunk": "@@ -1 +1 @@\n+the line in question"}
        comments = [self._add_inline(login, text, **place) for text in inline]
        pull = self.pull(number)
        for comment in comments:
            self.deliver(
                "pull_request_review_comment", self.payload("created", login, pull_request=pull, comment=comment)
            )
        review = {"id": next(self.ids), "body": body, "state": state, "user": user(login), "submitted_at": timestamp()}
        self.deliver("pull_request_review", self.payload("submitted", login, pull_request=pull, review=review))
        return comments

    def push(self, login, number, files):
        commit = self.remote.commit(self.pulls[number]["head"]["ref"], files, f"A commit by {login}")
        self.deliver("pull_request", self.payload("synchronize", login, pull_request=self.pull(number)))
        return commit

    def close_pull(self, login, number, *, merge=False):
        pull = self.pull(number)
        commit = self.remote.squash(pull["head"]["sha"], pull["base"]["ref"], pull["title"]) if merge else None
        pull.update(state="closed", merged=merge, merge_commit_sha=commit, updated_at=timestamp())
        self.deliver("pull_request", self.payload("closed", login, pull_request=pull))

    def posts(self, number=None):
        """What Signalbox has said, without markers and without its status message."""
        return [text for text in self._ours(number) if not _is_status(text)]

    def status_messages(self, number=None):
        return [text for text in self._ours(number) if _is_status(text)]

    def _ours(self, number):
        comments = self.comments if number is None else self.comments_on(number)
        bodies = (each["body"] for each in comments if each["user"]["login"] == self.login)
        return [body.rpartition("\n\n")[0] for body in bodies if key_of(body)]


def _is_status(text):
    return text.startswith("**T-") and "** · " in text.partition("\n")[0]

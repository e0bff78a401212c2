"""The fake GitHub as people use it. Whatever they do shows in its lists, and arrives as a signed webhook."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from urllib.parse import urlencode

import httpx

from router.github.marker import key_of
from signalbox.demo.github import signed_headers, timestamp, user
from signalbox.demo.serving import Response
from tests.support.fakes.github.protection import FakeGitHubProtection
from tests.support.fakes.github.reviews import Reviewing
from tests.support.fakes.github.uploads import Uploading


class FakeGitHub(Uploading, Reviewing, FakeGitHubProtection):
    def __init__(self, *args, **kwargs):
        self.neighbours = []
        self._old_names = []
        super().__init__(*args, **kwargs)
        self.deliveries = []
        self.is_delivering = True
        self.has_webhook = True  # without one, not even our own writes are echoed
        self._http = httpx.Client(trust_env=False, timeout=20, verify=False)  # plain HTTP; spares loading certificates
        self._echoer = ThreadPoolExecutor(1)
        self._echoes = []

    def add_repository(self, name, remote):
        """Another repository at this address, with the same credentials. It has its own issues and people."""
        other = type(self)(name, remote, self.secret, prefix=self.prefix)
        other.repository["id"] = 100 + len(self.neighbours)
        other.url, other.ids, other.tokens, other._echoes = self.url, self.ids, self.tokens, self._echoes
        other.webhook_url, other.has_webhook = self.webhook_url, self.has_webhook
        other.permissions = dict(self.permissions)
        self.neighbours.append(other)
        self.other_repositories.append(other.repository)
        return other

    def rename(self, name):
        """Also a transfer. The API redirects from the old name until another repository takes it, and git does not."""
        old, self.repository["full_name"] = self.repository["full_name"], name
        self._old_names.append(old)
        path = self.remote.path.parents[1] / f"{name}.git"
        path.parent.mkdir(exist_ok=True)
        self.remote.path = self.remote.path.rename(path)

    def respond(self, request):
        for other in self.neighbours:
            if f"{request.path}/".lower().startswith(f"{self.prefix}/repos/{other.repository['full_name']}/".lower()):
                other.app_public_key = self.app_public_key
                return other.respond(request)
        for moved, old in ((each, old) for each in (self, *self.neighbours) for old in each._old_names):
            if f"{request.path}/".startswith(stem := f"{self.prefix}/repos/{old}/"):
                there = f"{self.url}/repos/{moved.repository['full_name']}{request.path[len(stem) - 1 :]}"
                return Response(301, {}, {"Location": f"{there}?{urlencode(request.query)}".rstrip("?")})
        return super().respond(request)

    def close(self):
        for other in self.neighbours:
            other.close()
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
        if self.is_delivering and self.has_webhook:
            self.post_webhook(event, body).raise_for_status()

    def echo(self, event, payload):
        body = json.dumps(payload).encode()

        def deliver_once():
            with suppress(httpx.HTTPError):  # GitHub never retries
                self.post_webhook(event, body)

        if self.webhook_url and self.has_webhook:
            self._echoes.append(self._echoer.submit(deliver_once))

    def wait_for_echoes(self):
        wait(list(self._echoes))
        return len(self._echoes)

    def edit_comment(self, login, number, comment, body):
        changes = {"body": {"from": comment["body"]}}
        self.revise(login, comment, body)
        parts = {"issue": self.as_issue(number), "comment": comment, "changes": changes}
        self.deliver("issue_comment", self.payload("edited", login, **parts))

    def edit_issue(self, login, number, body):
        issue = self.issues[number]
        changes = {"body": {"from": issue["body"]}}
        self.revise(login, issue, body)
        self.deliver("issues", self.payload("edited", login, issue=issue, changes=changes))

    def label(self, login, number, name):
        event, part = ("issues", "issue") if number in self.issues else ("pull_request", "pull_request")
        topic = self.issues.get(number) or self.pull(number)
        topic["labels"] = [*topic["labels"], {"name": name}]
        self.happen(login, number, "labeled", label={"name": name})
        self.deliver(event, self.payload("labeled", login, label={"name": name}, **{part: topic}))

    def open_pull(self, login, title, files, *, from_fork=False):
        branch = f"{login.removesuffix('[bot]')}-patch"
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
        review = {key: value for key, value in self._text(login, body).items() if not key.endswith("_at")}
        review |= {"state": state.upper(), "submitted_at": timestamp(), "pull_request_url": f"/pulls/{number}"}
        place["pull_request_review_id"] = review["id"]
        with self._lock:
            comments = [self._add_inline(login, number, text, **place) for text in inline]
            self.reviews.append(review)
            self.touch(number)
        pull = self.pull(number)
        for comment in comments:
            self.deliver(
                "pull_request_review_comment", self.payload("created", login, pull_request=pull, comment=comment)
            )
        review = review | {"state": state}  # in lower case only here
        self.deliver("pull_request_review", self.payload("submitted", login, pull_request=pull, review=review))
        return comments

    def reply_inline(self, login, number, root, body):
        comment = self._add_inline(login, number, body, in_reply_to_id=root["id"], path=root["path"])
        parts = {"pull_request": self.pull(number), "comment": comment}
        self.deliver("pull_request_review_comment", self.payload("created", login, **parts))
        return comment

    def push(self, login, number, files):
        commit = self.remote.commit(self.pulls[number]["head"]["ref"], files, f"A commit by {login}")
        self.deliver("pull_request", self.payload("synchronize", login, pull_request=self.pull(number)))
        return commit

    def push_branch(self, login, branch, files):
        commit = self.remote.commit(branch, files, f"A commit by {login}")
        parts = {"ref": f"refs/heads/{branch}", "after": commit, "repository": self.repository, "sender": user(login)}
        self.deliver("push", parts)
        return commit

    def close_pull(self, login, number, *, merge=False):
        pull = self.pull(number)
        commit = self.remote.squash(pull["head"]["sha"], pull["base"]["ref"], pull["title"]) if merge else None
        with self._lock:
            pull.update(state="closed", merged=merge, merge_commit_sha=commit, merged_by=user(login) if merge else None)
            self._note_close(login, number)
        self.deliver("pull_request", self.payload("closed", login, pull_request=pull))

    def finish_job(self, commit, name, conclusion, log=None, *, branch=None):
        """A job of GitHub Actions. `report_check` alone sends no webhook."""
        with self._lock:
            run = self.report_check(commit, name, conclusion, app={"slug": "github-actions"})
            if log is not None:
                self.logs[run["id"]] = log
        named = run | {"check_suite": {"head_branch": branch}}
        self.deliver("check_run", self.payload("completed", "maintainer", check_run=named))
        return run

    def set_status(self, commit, context, state, description=None):
        status = {"id": next(self.ids), "context": context, "state": state, "description": description}
        status["updated_at"] = timestamp()
        self.statuses[commit] = [*(old for old in self.statuses.get(commit, ()) if old["context"] != context), status]
        names = self.remote.git("for-each-ref", "--format=%(refname:short)", "--contains", commit, "refs/heads").split()
        parts = {"sha": commit, "branches": [{"name": name} for name in names], "sender": user("ci[bot]")}
        self.deliver("status", status | parts | {"repository": self.repository})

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

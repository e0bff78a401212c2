"""The fake GitHub's side of polling and CI: dated lists, ETags, edit histories, and logs on another host."""

import hashlib
import json
import secrets
import subprocess
from dataclasses import replace

from signalbox.demo.github import NOT_FOUND, timestamp, user
from signalbox.demo.serving import JsonServer, Response
from tests.support.fakes.github.api import FakeGitHubApi


class FakeGitHubLists(FakeGitHubApi):
    def __init__(self, *args, **kwargs):
        self.answers = []  # each request with its status
        self.happenings = []
        self.reviews = []
        self._closers = {}  # of pull requests, which only their issues name
        self.revisions = {}  # by node id, oldest first
        self.hidden = set()  # node ids
        self.other_repositories = []
        self.logs = {}
        self.log_requests = []
        self.log_host = JsonServer(self._serve_log)
        super().__init__(*args, **kwargs)

    def close(self):
        self.log_host.close()
        super().close()

    def respond(self, request):
        response = super().respond(request)
        if response and request.method == "GET" and response.status == 200:
            # As on GitHub, an ETag is good for one token only.
            content = json.dumps([response.body, request.headers.get("authorization")], default=repr)
            etag = f'W/"{hashlib.sha256(content.encode()).hexdigest()}"'
            is_known = request.headers.get("if-none-match") == etag
            response = Response(304) if is_known else replace(response, headers={**response.headers, "ETag": etag})
        self.answers.append((request, response and response.status))
        return response

    def routes(self):
        return [
            ("GET", "/user/repos", lambda r: self._page(r, self._repositories)),
            ("GET", "/app/installations", lambda r: self._page(r, [{"id": 70, "suspended_at": None}])),
            ("GET", "/installation/repositories", lambda r: self._page(r, self._repositories, "repositories")),
            ("POST", "/graphql", self._histories),
            ("GET", "~/issues", self._list_issues),
            ("POST", "~/issues", self._create_issue),
            ("GET", r"~/issues/(\d+)", self._get_issue),
            ("GET", "~/issues/comments", lambda r: self._page(r, self._sorted(r, self.comments))),
            ("GET", "~/pulls/comments", lambda r: self._page(r, self._sorted(r, self.inline_comments))),
            ("GET", "~/issues/events", self._list_happenings),
            ("GET", r"~/pulls/(\d+)/reviews", self._list_reviews),
            ("GET", "~/git/ref/heads/(.+)", self._get_ref),
            ("GET", r"~/compare/(.+)\.\.\.(\w+)", self._compare),
            ("GET", r"~/actions/jobs/(\d+)/logs", self._redirect_to_log),
            *super().routes(),
        ]

    def happen(self, login, number, event, **fields):
        self.touch(number)
        happening = {"id": next(self.ids), "event": event, "actor": user(login), "created_at": timestamp()}
        self.happenings.append((number, happening | fields))

    def revise(self, login, item, body):
        first = {"editedAt": item.get("created_at") or item["submitted_at"], "diff": item["body"] or ""}
        history = self.revisions.setdefault(item["node_id"], [first | {"editor": _editor(item["user"]["login"])}])
        edited_at = max(timestamp(), timestamp(after=history[-1]["editedAt"]))  # no hand is quicker
        history.append({"editedAt": edited_at, "diff": body, "editor": _editor(login)})
        item.update(body=body, **{"updated_at": edited_at} if "updated_at" in item else {})

    @property
    def _repositories(self):
        return [self.repository, *self.other_repositories]

    def _merge(self, request, number):
        response = super()._merge(request, number)
        if response.status == 200:
            self._note_close(self.login, int(number))
        return response

    def _note_close(self, login, number):
        self._closers[number] = user(login)
        if self.pulls[number]["merged"]:
            self.pulls[number]["merged_at"] = timestamp()
            self.happen(login, number, "merged")
        self.happen(login, number, "closed")

    def _listed_issue(self, number):
        if number in self.issues:
            return self.issues[number]
        pull = self.pulls[number]
        shared = ("node_id", "number", "title", "body", "user", "labels", "state", "created_at", "updated_at")
        own = {"id": pull["id"] + 10**6, "pull_request": {}, "closed_by": self._closers.get(number)}
        return {key: pull[key] for key in shared} | own | {"comments": pull.get("comments", 0)}

    def _list_reviews(self, request, number):
        """An empty body is null only in a webhook."""
        return self._page(
            request, [each | {"body": each["body"] or ""} for each in self._of_pull(self.reviews, number)]
        )

    def _get_issue(self, request, number):
        is_there = int(number) in self.issues or int(number) in self.pulls
        return Response(200, self._listed_issue(int(number))) if is_there else NOT_FOUND

    def _list_issues(self, request):
        issues = [
            issue
            for issue in map(self._listed_issue, sorted([*self.issues, *self.pulls]))
            if request.query.get("state", "open") in ("all", issue["state"])
            and request.query.get("creator") in (None, issue["user"]["login"])
        ]
        return self._page(request, self._sorted(request, issues))

    def _create_issue(self, request):
        issue = self._topic(self.login, request.body["title"], request.body.get("body"))
        self.issues[issue["number"]] = issue
        self.echo("issues", self.payload("opened", self.login, issue=issue))
        return Response(201, issue)

    def _list_happenings(self, request):
        return self._page(request, [each | {"issue": self._listed_issue(n)} for n, each in self.happenings[::-1]])

    def _histories(self, request):
        def node(node_id):
            history = self.revisions.get(node_id, [])[::-1]
            edited_at = history[0]["editedAt"] if history else None
            edits = {"lastEditedAt": edited_at, "userContentEdits": {"nodes": history}}
            return {"id": node_id, "isMinimized": node_id in self.hidden, **edits}

        return Response(200, {"data": {"nodes": [node(each) for each in request.body["variables"]["ids"]]}})

    def _get_ref(self, request, branch):
        head = self.remote.head(branch)
        return Response(200, {"ref": f"refs/heads/{branch}", "object": {"sha": head}}) if head else NOT_FOUND

    def _compare(self, request, base, head):
        try:
            counts = self.remote.git("rev-list", "--left-right", "--count", f"{base}...{head}").split()
        except subprocess.CalledProcessError:
            return NOT_FOUND
        behind, ahead = (count != "0" for count in counts)
        return Response(200, {"status": [["identical", "ahead"], ["behind", "diverged"]][behind][ahead]})

    def _redirect_to_log(self, request, job):
        if int(job) not in self.logs:
            return NOT_FOUND
        return Response(302, None, {"Location": f"{self.log_host.url}/{job}?sig={secrets.token_hex(8)}"})

    def _serve_log(self, request):
        self.log_requests.append(request)
        log = self.logs[int(request.path[1:])]
        return Response(200, log.encode(), {"Content-Type": "text/plain"}) if isinstance(log, str) else log


def _editor(login):
    account = user(login)
    return {"__typename": account["type"], "login": login.removesuffix("[bot]"), "databaseId": account["id"]}

"""As much of GitHub as one ticket needs, for one repository. The tests' fake adds the rest, and the failures."""

import hashlib
import hmac
import json
import re
import threading
import uuid
import zlib
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import count
from typing import Any

import httpx

from adapters import clock
from signalbox.demo.remote import BareRepository
from signalbox.demo.serving import JsonServer, Request, Response

Item = dict[str, Any]
Route = tuple[str, str, Callable[..., Response]]

NOT_FOUND = Response(404, {"message": "Not Found"})
_MERGEABLE = {"mergeable": True, "mergeable_state": "clean"}


def user(login: str) -> Item:
    return {"id": zlib.crc32(login.lower().encode()), "login": login, "type": "Bot" if "[bot]" in login else "User"}


def timestamp(after: str | None = None) -> str:
    """Now, or the second after another."""
    moment = datetime.fromisoformat(after) + timedelta(seconds=1) if after else clock.now()
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def signed_headers(secret: str, event: str, body: bytes) -> dict[str, str]:
    return {
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": str(uuid.uuid4()),
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest(),
        "Content-Type": "application/json",
    }


class DemoGitHub:
    login = "signalbox[bot]"

    def __init__(self, name: str, remote: BareRepository, secret: str) -> None:
        self.remote = remote
        self.secret = secret
        self.webhook_url = ""
        self.repository: Item = {"id": 1, "full_name": name, "private": False, "default_branch": "main"}
        self.issues: dict[int, Item] = {}
        self.pulls: dict[int, Item] = {}
        self.comments: list[Item] = []
        self.check_runs: dict[str, list[Item]] = {}
        self.ids = count(1000)
        self._numbers = count(1)
        self._lock = threading.RLock()
        self.server = JsonServer(self.respond)

    def open_issue(self, login: str, title: str, body: str | None) -> int:
        issue = self._topic(login, title, body)
        self.issues[issue["number"]] = issue
        self.deliver("issues", self.payload("opened", login, issue=issue))
        return int(issue["number"])

    def comment(self, login: str, number: int, body: str) -> Item:
        comment = self._add_comment(login, number, body)
        self.deliver("issue_comment", self.payload("created", login, issue=self.as_issue(number), comment=comment))
        return comment

    def report_check(self, commit: str, name: str, conclusion: str | None, **fields: Any) -> Item:
        state = {"status": "completed", "completed_at": timestamp()} if conclusion else {"status": "in_progress"}
        run = {"id": next(self.ids), "head_sha": commit, "name": name, "conclusion": conclusion, **state, **fields}
        self.check_runs[commit] = [*(old for old in self.check_runs.get(commit, ()) if old["name"] != name), run]
        return run

    def payload(self, action: str, login: str, **parts: Any) -> Item:
        return {"action": action, "repository": self.repository, "sender": user(login), **parts}

    def as_issue(self, number: int) -> Item:
        return self.issues.get(number) or {**self.pulls[number], "pull_request": {}}

    def deliver(self, event: str, payload: Item) -> None:
        body = json.dumps(payload).encode()
        headers = signed_headers(self.secret, event, body)
        httpx.post(self.webhook_url, content=body, headers=headers, trust_env=False).raise_for_status()

    def pull(self, number: int) -> Item:
        pull = self.pulls[number]
        head = pull["state"] == "open" and self.remote.head(pull["head"]["ref"])
        if head and head != pull["head"]["sha"]:
            pull["head"]["sha"], pull["updated_at"] = head, timestamp()
        return pull

    def routes(self) -> list[Route]:
        """Paths that start with ~ are below the repository."""
        return [
            ("GET", "/user", lambda _: Response(200, user(self.login))),
            ("GET", "/users/([^/]+)", lambda _, login: Response(200, user(login))),
            ("GET", "~", lambda _: Response(200, self.repository)),
            ("POST", r"~/issues/(\d+)/comments", self._post_comment),
            ("PATCH", r"~/issues/comments/(\d+)", self._edit_comment),
            ("POST", r"~/.+/reactions", lambda request: Response(201, request.body)),
            ("POST", "~/pulls", self._open_pull),
            ("GET", r"~/pulls/(\d+)", lambda _, number: Response(200, self.pull(int(number)) | _MERGEABLE)),
            ("PUT", r"~/pulls/(\d+)/merge", self._merge),
            ("GET", r"~/commits/(\w+)/check-runs", self._list_check_runs),
            ("GET", r"~/commits/(\w+)/status", lambda *_: Response(200, {"statuses": []})),
        ]

    def respond(self, request: Request) -> Response | None:
        root = f"/repos/{re.escape(self.repository['full_name'])}"
        for method, path, handler in self.routes():
            if method == request.method and (match := re.fullmatch(path.replace("~", root), request.path, re.I)):
                with self._lock:
                    return handler(request, *match.groups())
        return NOT_FOUND

    def _text(self, login: str, body: str | None) -> Item:
        number, now = next(self.ids), timestamp()
        dates = {"created_at": now, "updated_at": now}
        return {"id": number, "node_id": f"node-{number}", "body": body, "user": user(login), **dates}

    def _topic(self, login: str, title: str, body: str | None) -> Item:
        return self._text(login, body) | {"number": next(self._numbers), "title": title, "labels": [], "state": "open"}

    def _add_comment(self, login: str, number: int, body: str) -> Item:
        comment = self._text(login, body) | {"issue_url": f"/issues/{number}"}
        self.comments.append(comment)
        return comment

    def _post_comment(self, request: Request, number: str) -> Response:
        return Response(201, self._add_comment(self.login, int(number), request.body["body"]))

    def _edit_comment(self, request: Request, comment_id: str) -> Response:
        for comment in self.comments:
            if comment["id"] == int(comment_id):
                comment.update(body=request.body["body"], updated_at=timestamp())
                return Response(200, comment)
        return NOT_FOUND

    def _add_pull(self, login: str, title: str, body: str | None, head: str, base: str) -> Item:
        pull: Item = self._topic(login, title, body) | {
            "head": {"ref": head, "sha": self.remote.head(head), "repo": self.repository},
            "base": {"ref": base, "repo": self.repository},
            "merged": False,
            "merge_commit_sha": None,
        }
        self.pulls[pull["number"]] = pull
        return pull

    def _open_pull(self, request: Request) -> Response:
        asked = request.body
        return Response(201, self._add_pull(self.login, asked["title"], asked["body"], asked["head"], asked["base"]))

    def _merge(self, request: Request, number: str) -> Response:
        pull = self.pull(int(number))
        if request.body.get("sha", pull["head"]["sha"]) != pull["head"]["sha"]:
            return Response(409, {"message": "Head branch was modified. Review and try the merge again."})
        is_open = pull["state"] == "open"
        usual = pull["body"] if self.repository.get("squash_merge_commit_message") == "PR_BODY" else ""
        title = request.body.get("commit_title", f"{pull['title']} (#{number})")
        message = f"{title}\n\n{request.body.get('commit_message', usual)}"
        commit = is_open and self.remote.squash(pull["head"]["sha"], pull["base"]["ref"], message)
        if not commit:
            return Response(405, {"message": "Pull Request is not mergeable"})
        pull.update(state="closed", merged=True, merge_commit_sha=commit, updated_at=timestamp())
        return Response(200, {"sha": commit, "merged": True, "message": "Pull Request successfully merged"})

    def _list_check_runs(self, request: Request, commit: str) -> Response:
        runs = self.check_runs.get(commit, [])
        return Response(200, {"total_count": len(runs), "check_runs": runs})

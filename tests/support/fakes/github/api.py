"""GitHub's REST API for one repository: authentication, pages, limits and refusals as documented."""

import math
import re
import secrets
import time
from dataclasses import replace
from urllib.parse import urlencode

import jwt

from adapters import clock
from signalbox.demo.github import NOT_FOUND, DemoGitHub, timestamp, user
from signalbox.demo.serving import Response
from tests.support.fakes.faults import Fault, Pause, error

TOKEN = "ghp_" + "fake" * 9
MAX_BODY = 65_536
_BASE_ROLES = {"maintain": "write", "triage": "read"}


class FakeGitHubApi(DemoGitHub):
    def __init__(self, name, remote, secret, *, prefix=""):
        self.prefix = prefix  # "/api/v3" on GitHub Enterprise Server
        self.requests = []
        self.permissions = {}
        self.teams = {}  # those that can be seen, as {"org/slug": {login: "active" or "pending"}}
        self.org_permissions = {"members": "read"}
        self.inline_comments = []
        self.reactions = []
        self.statuses = {}
        self.deployments = []
        self.workflow_runs = []
        self.ci_runs = []
        self.merges = []
        self.moments = {}  # by (pull request, "opened" or "merged"), on the monotonic clock
        self.locked = set()
        self.page_size = 100
        self.tokens = {TOKEN}
        self.app_public_key = None
        self.token_seconds = 3600
        self._faults = []
        self._pauses = []
        super().__init__(name, remote, secret)
        self.url = self.server.url + prefix
        dated = self.server.head
        self.server.head = lambda: dated() | {"X-RateLimit-Reset": str(int(time.time()) + 3600)}

    def fail(self, method, path, response, *, times=1, after_accepting=False, containing=""):
        fault = Fault(method, path, response, math.inf if times is None else times, after_accepting, containing)
        self._faults.append(fault)
        return fault

    def pause(self, method, path):
        pause = Pause()
        self._pauses.append((Fault(method, path, None, 1, False, ""), pause))
        return pause

    def close(self):
        for _, pause in self._pauses:
            pause.release()
        self.server.close()

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET" and request.path != "/graphql"]

    def respond(self, request):
        if not request.path.startswith(self.prefix):
            return NOT_FOUND
        request = replace(request, path=request.path.removeprefix(self.prefix))
        self.requests.append(request)
        for when, pause in self._pauses:
            if when.strikes(request):
                pause.hold()
        fault = next((fault for fault in self._faults if fault.strikes(request)), None)
        if fault and not fault.after_accepting:
            return fault.response
        response = self._refusal(request) or super().respond(request)
        return fault.response if fault else response

    def routes(self):
        return [
            ("GET", "/app", lambda _: Response(200, {"id": 7, "slug": self.login.removesuffix("[bot]")})),
            ("GET", "~/installation", lambda _: Response(200, {"id": 70})),
            ("POST", "/app/installations/70/access_tokens", self._mint_token),
            (
                "GET",
                "/orgs/[^/]+/installation",
                lambda _: Response(200, {"id": 70, "permissions": self.org_permissions}),
            ),
            ("GET", "/orgs/([^/]+)/teams/([^/]+)(?:/memberships/([^/]+))?", self._team),
            ("GET", "~/collaborators/([^/]+)/permission", self._permission),
            ("GET", r"~/issues/(\d+)/comments", lambda request, n: self._page(request, self.comments_on(int(n)))),
            ("GET", r"~/pulls/(\d+)/comments", self._list_inline),
            ("POST", r"~/pulls/(\d+)/comments/(\d+)/replies", self._reply_inline),
            ("POST", r"~/(.+)/reactions", self._react),
            ("GET", "~/pulls", self._list_pulls),
            ("PATCH", r"~/pulls/(\d+)", self._edit_pull),
            ("GET", r"~/commits/(\w+)/status", lambda r, sha: self._page(r, self.statuses.get(sha, []), "statuses")),
            ("POST", r"~/actions/workflows/([^/]+)/dispatches", self._dispatch),
            ("GET", r"~/actions/workflows/([^/]+)/runs", self._list_runs),
            ("GET", "~/actions/runs", self._list_ci_runs),
            ("POST", "~/deployments", self._deploy),
            ("GET", "~/deployments", self._list_deployments),
            *super().routes(),
        ]

    def comments_on(self, number):
        return [comment for comment in self.comments if comment["issue_url"].endswith(f"/{number}")]

    def run_workflow(self, commit, jobs, *, workflow=1, event="pull_request"):
        """Another run, as opposed to a re-run: the jobs of earlier ones stay listed. Without jobs it is queued."""
        suite, outcomes = next(self.ids), set(jobs.values())
        for name, conclusion in jobs.items():
            job = {"id": next(self.ids), "name": name, "head_sha": commit, "check_suite": {"id": suite}}
            job |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
            self.check_runs.setdefault(commit, []).append(job)
        worst = (word for word in (None, "failure", "cancelled", "success", "skipped") if word in outcomes)
        conclusion = next(worst, None)
        run = {"id": next(self.ids), "check_suite_id": suite, "workflow_id": workflow, "event": event}
        run |= {"status": "completed" if conclusion else "queued", "conclusion": conclusion}
        self.ci_runs.append(run | {"head_sha": commit, "head_branch": "patch"})

    def touch(self, number):
        if topic := self.issues.get(number) or self.pulls.get(number):
            topic["updated_at"] = max(topic["updated_at"], timestamp())

    def echo(self, event, payload):
        """GitHub tells an App about its own writes too."""

    def _refusal(self, request):
        if "user-agent" not in request.headers:
            return error(403, "Request forbidden by administrative rules.")
        if request.headers.get("x-github-api-version", "2022-11-28") not in ("2022-11-28", "2026-03-10"):
            return error(400, "Unsupported API version")
        credential = request.headers.get("authorization", "").partition(" ")[2]
        if re.match(r"/app\b|.*/installation$", request.path):
            if not self._is_app(credential):
                return error(401, "A JSON web token could not be decoded")
        elif credential not in self.tokens:
            return error(401, "Bad credentials")
        elif request.path == "/user" and credential != TOKEN:
            return error(403, "Resource not accessible by integration")
        if isinstance(request.body, dict) and len(request.body.get("body") or "") > MAX_BODY:
            return _invalid("Body is too long (maximum is 65536 characters)")
        return None

    def _is_app(self, credential):
        try:
            claims = jwt.decode(credential, self.app_public_key or "", algorithms=["RS256"])
        except (jwt.PyJWTError, ValueError):
            return False
        return claims["iss"] == "7" and claims["exp"] <= clock.now().timestamp() + 600

    def _mint_token(self, request):
        token = f"ghs_7_{secrets.token_urlsafe(20)}.{secrets.token_urlsafe(40)}.{secrets.token_urlsafe(20)}"
        self.tokens.add(token)
        expires_at = clock.after(self.token_seconds).strftime("%Y-%m-%dT%H:%M:%SZ")
        return Response(201, {"token": token, "expires_at": expires_at})

    def _permission(self, request, login):
        if (role := self.permissions.get(login.lower())) is None:
            return NOT_FOUND
        return Response(200, {"permission": _BASE_ROLES.get(role, role), "role_name": role})

    def _team(self, request, org, slug, login):
        members = self.teams.get(f"{org}/{slug}".lower())
        if members is None or (login and login.lower() not in members):
            return NOT_FOUND
        about = {"name": slug, "members_count": len(members)}
        return Response(200, {"state": members[login.lower()], "role": "member"} if login else about)

    def _page(self, request, items, within=None):
        size = min(int(request.query.get("per_page", 30)), self.page_size)
        number = int(request.query.get("page", 1))
        page, headers = items[(number - 1) * size : number * size], {}
        if number * size < len(items):
            pages = {"next": number + 1, "last": math.ceil(len(items) / size)}
            headers["Link"] = ", ".join(
                f'<{self.url}{request.path}?{urlencode({**request.query, "page": each})}>; rel="{name}"'
                for name, each in pages.items()
            )
        return Response(200, {"total_count": len(items), within: page} if within else page, headers)

    def _sorted(self, request, items):
        if "sort" not in request.query:
            return items
        date = f"{request.query['sort']}_at"
        return sorted(items, key=lambda item: (item[date], item["id"]), reverse=request.query["direction"] == "desc")

    def _of_pull(self, remarks, number):
        return [each for each in remarks if each["pull_request_url"].endswith(f"/{number}")]

    def _add_comment(self, login, number, body):
        self.touch(number)
        if topic := self.issues.get(number) or self.pulls.get(number):
            topic["comments"] = topic.get("comments", 0) + 1
        return super()._add_comment(login, number, body)

    def _topic(self, login, title, body):
        return super()._topic(login, title, body) | {"comments": 0}

    def _list_check_runs(self, request, commit):
        return self._page(request, self.check_runs.get(commit, []), "check_runs")

    def _post_comment(self, request, number):
        if int(number) in self.locked:
            return error(403, "Unable to create comment because issue is locked.")
        if int(number) not in self.issues and int(number) not in self.pulls:
            return error(410, "This issue was deleted")
        response = super()._post_comment(request, number)
        parts = {"issue": self.as_issue(int(number)), "comment": response.body}
        self.echo("issue_comment", self.payload("created", self.login, **parts))
        return response

    def _list_inline(self, request, number):
        return self._page(request, self._sorted(request, self._of_pull(self.inline_comments, number)))

    def _add_inline(self, login, number, body, **fields):
        comment = self._text(login, body) | {"pull_request_url": f"/pulls/{number}", **fields}
        self.inline_comments.append(comment)
        return comment

    def _reply_inline(self, request, number, root):
        if not any(each["id"] == int(root) and "in_reply_to_id" not in each for each in self.inline_comments):
            return NOT_FOUND
        comment = self._add_inline(self.login, number, request.body["body"], in_reply_to_id=int(root))
        parts = {"pull_request": self.pull(int(number)), "comment": comment}
        self.echo("pull_request_review_comment", self.payload("created", self.login, **parts))
        return Response(201, comment)

    def _react(self, request, target):
        is_new = target not in self.reactions
        if is_new:
            self.reactions.append(target)
        return Response(201 if is_new else 200, {"id": 1, "content": request.body["content"]})

    def _open_pull(self, request):
        head = request.body["head"]
        if any(pull["state"] == "open" and pull["head"]["ref"] == head for pull in self.pulls.values()):
            return _invalid(f"A pull request already exists for {self._owner}:{head}.")
        if not self.remote.head(head):
            return _invalid("head is invalid")
        response = super()._open_pull(request)
        self.moments[response.body["number"], "opened"] = time.monotonic()
        self.echo("pull_request", self.payload("opened", self.login, pull_request=response.body))
        return response

    def _list_pulls(self, request):
        """Lists do not say whether a pull request was merged, or by whom, and count no comments."""
        pulls = [
            {key: value for key, value in self.pull(number).items() if key not in ("merged", "merged_by", "comments")}
            for number, pull in self.pulls.items()
            if request.query.get("state", "open") in ("all", pull["state"])
            and request.query.get("head") in (None, f"{self._owner}:{pull['head']['ref']}")
        ]
        return self._page(request, self._sorted(request, pulls))

    def _edit_pull(self, request, number):
        self.pulls[int(number)].update(request.body)
        return Response(200, self.pull(int(number)))

    def _merge(self, request, number):
        response = super()._merge(request, number)
        if response.status == 200:
            self.merges.append(request.body)
            self.moments[int(number), "merged"] = time.monotonic()
            self.echo("pull_request", self.payload("closed", self.login, pull_request=self.pull(int(number))))
        return response

    def _dispatch(self, request, workflow):
        ref = request.body["ref"]
        commit = self.remote.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{ref}", f"refs/tags/{ref}")
        if not commit:
            return error(422, f"No ref found for: {ref}")
        run = {"path": f".github/workflows/{workflow}", "head_branch": ref, "head_sha": commit}
        self.workflow_runs.append({"id": next(self.ids), "actor": user(self.login), **run})
        return Response(204)

    def _list_runs(self, request, workflow):
        runs = [run for run in self.workflow_runs if request.query.get("head_sha") in (None, run["head_sha"])]
        return self._page(request, runs, "workflow_runs")

    def _list_ci_runs(self, request):
        runs = [run for run in reversed(self.ci_runs) if request.query.get("head_sha") in (None, run["head_sha"])]
        return self._page(request, runs, "workflow_runs")

    def _deploy(self, request):
        asked = request.body
        if asked.get("auto_merge", True) and asked["ref"] != self.remote.head("main"):
            return Response(202, {"message": "Auto-merged main into the ref on deployment."})
        deployment = {"sha": asked["ref"], "environment": asked["environment"], "payload": asked.get("payload", {})}
        self.deployments.append({"id": next(self.ids), "creator": user(self.login), **deployment})
        return Response(201, self.deployments[-1])

    def _list_deployments(self, request):
        return self._page(
            request, [each for each in self.deployments if request.query.get("sha") in (None, each["sha"])]
        )

    @property
    def _owner(self):
        return self.repository["full_name"].partition("/")[0]


def _invalid(message):
    return Response(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]})

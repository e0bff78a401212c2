"""The fake GitHub's reviews, labels, assignees and search, with the refusals that people have met."""

import re
import shlex

from signalbox.demo.github import NOT_FOUND, timestamp, user
from signalbox.demo.serving import Response
from tests.support.fakes.faults import error
from tests.support.fakes.github.api import MAX_BODY

_STATES = {"COMMENT": "COMMENTED", "APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", None: "PENDING"}


class Reviewing:
    def routes(self):
        return [
            ("POST", r"~/pulls/(\d+)/reviews", self._post_review),
            ("POST", r"~/issues/(\d+)/labels", self._post_labels),
            ("POST", r"~/issues/(\d+)/assignees", self._post_assignees),
            ("GET", "/search/issues", self._search_issues),
            *super().routes(),
        ]

    def our_reviews(self):
        """Each with its inline comments."""
        return [
            review | {"comments": [c for c in self.inline_comments if c.get("pull_request_review_id") == review["id"]]}
            for review in self.reviews
            if review["user"]["login"] == self.login
        ]

    def labels_of(self, number):
        return [label["name"] for label in self.as_issue(number)["labels"]]

    def force_push(self, login, number, files):
        """One new commit on today's main takes the place of the branch."""
        self.remote.git("update-ref", "-d", f"refs/heads/{self.pulls[number]['head']['ref']}")
        return self.push(login, number, files)

    def _post_review(self, request, number):
        if int(number) not in self.pulls:
            return NOT_FOUND
        pull, asked = self.pull(int(number)), request.body
        commit, comments = asked.get("commit_id", pull["head"]["sha"]), asked.get("comments", [])
        if int(number) in self.locked:
            return _unprocessable("lock prevents review")
        if commit not in self.remote.git("rev-list", pull["head"]["sha"]).split():
            return _unprocessable("The commitOID is not part of the pull request")
        if asked.get("event") == "COMMENT" and not (asked.get("body") or comments):
            return _unprocessable("Body is required")
        for comment in comments:
            if problem := self._misplaced(comment, pull["base"]["ref"], commit):
                return _unprocessable(problem)
        review = {key: value for key, value in self._text(self.login, asked["body"]).items() if not key.endswith("_at")}
        review |= {"state": _STATES[asked.get("event")], "commit_id": commit, "submitted_at": timestamp()}
        review["pull_request_url"] = f"/pulls/{number}"
        self.reviews.append(review)
        self.touch(int(number))
        for comment in comments:
            place = {key: value for key, value in comment.items() if key != "body"}
            made = self._add_inline(self.login, number, comment["body"], pull_request_review_id=review["id"], **place)
            parts = {"pull_request": pull, "comment": made}
            self.echo("pull_request_review_comment", self.payload("created", self.login, **parts))
        parts = {"pull_request": pull, "review": review | {"state": review["state"].lower()}}
        self.echo("pull_request_review", self.payload("submitted", self.login, **parts))
        return Response(200, review)

    def _misplaced(self, comment, base, commit):
        sections = re.split(
            r"^(?=diff --git )",
            self.remote.git("-c", "core.quotePath=false", "diff", "-M", f"{base}...{commit}"),
            flags=re.M,
        )
        patch = next((each for each in sections if each.partition("\n")[0].endswith(f" b/{comment['path']}")), None)
        if patch is None:
            return "Path could not be resolved"
        sign = "-" if comment.get("side") == "LEFT" else r"\+"
        headers = re.findall(rf"^@@[^@]* {sign}(\d+)(?:,(\d+))? [^@]*@@", patch, re.M)
        hunks = [range(int(first), int(first) + int(count or 1)) for first, count in headers]
        hunk = next((each for each in hunks if comment["line"] in each), None)
        if hunk is None:
            return "Line could not be resolved"
        if comment.get("start_line", 0) >= comment["line"]:
            return "Pull request review thread start line must precede the end line."
        if comment.get("start_line", comment["line"]) not in hunk:
            return "Pull request review thread start line must be part of the same hunk as the line."
        return "Body is too long (maximum is 65536 characters)" if len(comment["body"]) > MAX_BODY else None

    def _post_labels(self, request, number):
        if (topic := self.issues.get(int(number)) or self.pulls.get(int(number))) is None:
            return NOT_FOUND
        for name in request.body["labels"]:
            if name.lower() not in map(str.lower, self.labels_of(int(number))):
                topic["labels"] = [*topic["labels"], {"name": name}]
                self._did("labeled", topic, label={"name": name})
        return Response(200, topic["labels"])

    def _post_assignees(self, request, number):
        if (topic := self.issues.get(int(number)) or self.pulls.get(int(number))) is None:
            return NOT_FOUND
        for login in request.body["assignees"]:
            # Anyone else is ignored without a word.
            if self.permissions.get(login, "read") != "read" and user(login) not in topic.get("assignees", []):
                topic["assignees"] = [*topic.get("assignees", []), user(login)]
                self._did("assigned", topic, assignee=user(login))
        return Response(201, self._listed_issue(int(number)))

    def _did(self, action, topic, **parts):
        event, part = ("issues", "issue") if topic["number"] in self.issues else ("pull_request", "pull_request")
        self.happen(self.login, topic["number"], action, **parts)
        self.echo(event, self.payload(action, self.login, **parts, **{part: topic}))

    def _listed_issue(self, number):
        topic = self.issues.get(number) or self.pulls[number]
        return super()._listed_issue(number) | {key: topic[key] for key in ("assignees",) if key in topic}

    def _search_issues(self, request):
        terms = shlex.split(request.query["q"].lower())
        if not {"is:issue", "is:pr", "is:pull-request"} & set(terms):
            return error(422, "Query must include 'is:issue' or 'is:pull-request'")
        found = [
            {key: value for key, value in issue.items() if key != "closed_by"}
            | {"repository_url": f"{self.url}/repos/{each.repository['full_name']}"}
            for each in (self, *self.neighbours)
            if f"repo:{each.repository['full_name'].lower()}" in terms
            for issue in map(each._listed_issue, sorted([*each.issues, *each.pulls]))
            if all(_fits(issue, term) for term in terms if not term.startswith("repo:"))
        ]
        return self._page(request, found, "items")


def _fits(issue, term):
    facts = {f"is:{issue['state']}", "is:pr" if "pull_request" in issue else "is:issue"}
    facts |= {f"label:{label['name']}".lower() for label in issue["labels"]} or {"no:label"}
    return term in facts or term in f"{issue['title']}\n{issue['body']}".lower()


def _unprocessable(reason):
    return Response(422, {"message": "Unprocessable Entity", "errors": [reason], "status": "422"})

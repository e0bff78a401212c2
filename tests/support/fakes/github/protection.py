"""The fake GitHub's say on merging: drafts, branch protection, rulesets and the merge queue.

Whether a pull request can merge is worked out from the real remote each time that it is asked.
"""

import subprocess
from dataclasses import dataclass

from signalbox.demo.github import NOT_FOUND, timestamp
from signalbox.demo.serving import Response
from tests.support.fakes.faults import error
from tests.support.fakes.github.lists import FakeGitHubLists

_METHOD_FLAGS = {"squash": "allow_squash_merge", "merge": "allow_merge_commit", "rebase": "allow_rebase_merge"}
_PASSING = ("success", "skipped", "neutral")


@dataclass
class Protection:
    reviews: int = 0
    checks: tuple[str, ...] = ()
    up_to_date: bool = False
    resolved_threads: bool = False
    methods: tuple[str, ...] = tuple(_METHOD_FLAGS)
    linear: bool = False
    queue: bool = False


class FakeGitHubProtection(FakeGitHubLists):
    def __init__(self, *args, **kwargs):
        self.protections = {}
        self.has_drafts = True
        self.is_computing = False  # while it is, `mergeable` is null
        self.resolved = set()  # the first comments of resolved conversations
        self.queue = []
        self.mutations = []
        self._removals = {}  # why each pull request last left the queue
        super().__init__(*args, **kwargs)

    def protect(self, branch="main", **settings):
        self.protections[branch] = Protection(**settings)

    def run_queue(self):
        with self._lock:
            pull = self.pull(self.queue.pop(0))
            commit = self.remote.squash(pull["head"]["sha"], pull["base"]["ref"], pull["title"])
            pull.update(state="closed", merged=True, merge_commit_sha=commit, updated_at=timestamp())
            self._removals[pull["number"]] = "merged"
            self._note_close("github-merge-queue[bot]", pull["number"])
        self.deliver("pull_request", self.payload("closed", "github-merge-queue[bot]", pull_request=pull))
        return commit

    def eject(self, number, reason):
        with self._lock:
            self.queue.remove(number)
            self._removals[number] = reason

    def pull(self, number):
        before = self.pulls[number]["head"]["sha"]
        pull = super().pull(number)
        if pull["head"]["sha"] != before:
            self.remote.git("update-ref", f"refs/pull/{number}/head", pull["head"]["sha"])
        return pull

    def routes(self):
        others = super().routes()
        graphql = next(handler for _, path, handler in others if path == "/graphql")
        return [
            ("GET", r"~/pulls/(\d+)", self._get_pull),
            ("GET", "~/branches/(.+)", self._get_branch),
            ("GET", "~/rules/branches/(.+)", lambda request, branch: self._page(request, self._rules(branch))),
            ("POST", "/graphql", lambda request: self._merge_operation(request) or graphql(request)),
            *others,
        ]

    def _protection(self, pull):
        return self.protections.get(pull["base"]["ref"], Protection())

    def _get_pull(self, request, number):
        if int(number) not in self.pulls:
            return NOT_FOUND
        pull = self.pull(int(number))
        state = "unknown" if self.is_computing or pull["state"] != "open" else self._merge_state(pull)
        mergeable = None if state == "unknown" else state != "dirty"
        return Response(200, pull | {"mergeable": mergeable, "mergeable_state": state})

    def _get_branch(self, request, branch):
        if not self.remote.head(branch):
            return NOT_FOUND
        return Response(200, {"name": branch, "protected": branch in self.protections})

    def _rules(self, branch):
        if (protection := self.protections.get(branch)) is None:
            return []
        parameters = {
            "allowed_merge_methods": list(protection.methods),
            "required_approving_review_count": protection.reviews,
            "required_review_thread_resolution": protection.resolved_threads,
        }
        switches = {"required_linear_history": protection.linear, "merge_queue": protection.queue}
        return [{"type": "pull_request", "parameters": parameters}, *({"type": n} for n, on in switches.items() if on)]

    def _merge_state(self, pull):
        protection, head, base = self._protection(pull), pull["head"]["sha"], pull["base"]["ref"]
        has_base = self._git_agrees("merge-base", "--is-ancestor", base, head)
        if not has_base and not self._git_agrees("merge-tree", "--write-tree", base, head):
            return "dirty"
        if pull.get("draft"):
            return "draft"
        if protection.up_to_date and not has_base:
            return "behind"
        passed = {run["name"] for run in self.check_runs.get(head, ()) if run["conclusion"] in _PASSING}
        is_discussed = protection.resolved_threads and not all(self._threads(pull))
        is_reviewed = self._review_decision(pull) in (None, "APPROVED")
        return "clean" if is_reviewed and not is_discussed and passed >= set(protection.checks) else "blocked"

    def _git_agrees(self, *args):
        try:
            self.remote.git(*args)
        except subprocess.CalledProcessError:
            return False
        return True

    def _review_decision(self, pull):
        if not (needed := self._protection(pull).reviews):
            return None
        reviews = (each for each in self._of_pull(self.reviews, pull["number"]) if each["state"] != "COMMENTED")
        verdicts = list({each["user"]["login"]: each["state"] for each in reviews}.values())
        if "CHANGES_REQUESTED" in verdicts:
            return "CHANGES_REQUESTED"
        return "APPROVED" if verdicts.count("APPROVED") >= needed else "REVIEW_REQUIRED"

    def _threads(self, pull):
        """Whether each conversation is resolved."""
        comments = self._of_pull(self.inline_comments, pull["number"])
        return [each["id"] in self.resolved for each in comments if "in_reply_to_id" not in each]

    def _open_pull(self, request):
        if request.body.get("draft") and not self.has_drafts:
            errors = [{"code": "custom", "message": "Draft pull requests are not supported in this repository."}]
            return Response(422, {"message": "Validation Failed", "errors": errors})
        response = super()._open_pull(request)
        if response.status == 201:
            response.body["draft"] = request.body.get("draft", False)
            self.remote.git("update-ref", f"refs/pull/{response.body['number']}/head", response.body["head"]["sha"])
        return response

    def _merge(self, request, number):
        pull, method = self.pull(int(number)), request.body.get("merge_method", "merge")
        protection = self._protection(pull)
        if pull["state"] == "open" and request.body.get("sha") in (None, pull["head"]["sha"]):
            if protection.queue:
                return error(405, "Changes must be made through the merge queue")
            is_allowed = method in protection.methods and self.repository.get(_METHOD_FLAGS[method], True)
            if not is_allowed or (protection.linear and method == "merge"):
                return error(405, f"{method.capitalize()} merges are not allowed on this repository.")
            if (state := self._merge_state(pull)) != "clean":
                return error(405, f"Pull Request is not mergeable: {state}")
        return super()._merge(request, number)

    def _merge_operation(self, request):
        """None for a query about something else."""
        operations = {
            "isInMergeQueue": self._standing,
            "markPullRequestReadyForReview": self._mark_ready,
            "enqueuePullRequest": self._enqueue,
            "dequeuePullRequest": self._dequeue,
        }
        field = next((field for field in operations if field in request.body["query"]), None)
        if field is None:
            return None
        variables = request.body["variables"]
        pull = self.pull(next(number for number, each in self.pulls.items() if each["node_id"] == variables["id"]))
        if field == "isInMergeQueue":
            return Response(200, {"data": {"node": self._standing(pull)}})
        if refusal := operations[field](pull, variables):
            return Response(200, {"data": {field: None}, "errors": [{"type": "UNPROCESSABLE", "message": refusal}]})
        self.mutations.append(field)
        return Response(200, {"data": {field: {"clientMutationId": None}}})

    def _standing(self, pull):
        removal = self._removals.get(pull["number"])
        return {
            "reviewDecision": self._review_decision(pull),
            "isMergeQueueEnabled": self._protection(pull).queue,
            "isInMergeQueue": pull["number"] in self.queue,
            "reviewThreads": {"nodes": [{"isResolved": each} for each in self._threads(pull)]},
            "timelineItems": {"nodes": [{"reason": removal}] if removal else []},
        }

    def _mark_ready(self, pull, variables):
        pull["draft"] = False

    def _enqueue(self, pull, variables):
        if pull["number"] in self.queue:
            return "Pull request is already in the queue"
        if variables["head"] != pull["head"]["sha"]:
            return "Pull request expected head oid does not match the current head oid"
        if not self._protection(pull).queue or self._merge_state(pull) != "clean":
            return "Pull request is not mergeable"
        return self.queue.append(pull["number"])

    def _dequeue(self, pull, variables):
        return self.eject(pull["number"], "manual") if pull["number"] in self.queue else "It is not in the queue"

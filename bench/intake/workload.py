"""A burst of deliveries from one busy repository. Each is an event of its own, and knows how it must be decided."""

import hashlib
import json
import random
from collections.abc import Callable
from dataclasses import dataclass

from bench.intake import payloads
from bench.intake.payloads import Item
from rules.decisions import Decision
from signalbox.demo.github import signed_headers

BYTES = 10 * 1024
THREADS = 500  # half of them issues, and half pull requests
_RESULTS_PER_COMMIT = 6
_PEOPLE = [f"engineer-{number}" for number in range(40)]
_WORDS = "the a this cache query test retry fails passes after before when because slow index invoice timeout fix"
_FIRST_THREAD = 100_000  # past the issues that ask for work


@dataclass(frozen=True)
class Delivery:
    headers: dict[str, str]
    body: bytes
    decision: Decision

    @property
    def id(self) -> str:
        return self.headers["X-GitHub-Delivery"]


class Workload:
    def __init__(self, repo: str, secret: str, new_issue: Callable[[], int]) -> None:
        """`new_issue` makes an issue on GitHub that a ticket can reply in."""
        self._repo, self._secret, self._new_issue = repo, secret, new_issue
        self._random = random.Random(1)
        self._shared = {"repository": payloads.repository(repo), "organization": payloads.account("acme")}
        self._requests: list[int] = []
        self._serial = 0

    def deliveries(self, count: int) -> list[Delivery]:
        per_thousand = {
            self._chatter: 340,
            self._review_comment: 80,
            self._label: 40,
            self._pull_push: 60,
            self._bot_comment: 100,
            self._ci_result: 220,
            self._ci_progress: 100,
            self._branch_push: 40,
            self._outsider_mention: 15,
            self._request: 3,
            self._follow_up: 2,
        }
        makers = [make for make, share in per_thousand.items() for _ in range(share * count // 1000)]
        self._random.shuffle(makers)
        return [make() for make in (self._request, *makers[1:])]  # so that a follow-up has something to follow

    def _chatter(self) -> Delivery:
        return self._comment(self._person(), self._thread(), self._prose(40))

    def _bot_comment(self) -> Delivery:
        return self._comment("coverage[bot]", self._thread(), self._prose(40))

    def _outsider_mention(self) -> Delivery:
        return self._comment("visitor", self._thread(), f"@signalbox {self._prose(20)}")

    def _follow_up(self) -> Delivery:
        return self._comment("maintainer", self._random.choice(self._requests), self._prose(20), Decision.FORWARDED)

    def _request(self) -> Delivery:
        self._requests.append(self._new_issue())
        issue = payloads.issue(self._repo, self._requests[-1], "maintainer", f"@signalbox {self._prose(80)}")
        return self._delivery("issues", "maintainer", {"action": "opened", "issue": issue}, Decision.OPENED)

    def _label(self) -> Delivery:
        label = payloads.label(self._repo, f"area-{self._serial}")
        parts = {"action": "labeled", "issue": self._issue(self._thread() | 1), "label": label}
        return self._delivery("issues", self._person(), parts)

    def _review_comment(self) -> Delivery:
        login = self._person()
        place = {"path": "billing/invoices.py", "line": 12, "diff_hunk": f"@@ -9,3 +9,4 @@\n+# {self._prose(10)}"}
        comment = payloads.comment(self._repo, self._serial, login, self._prose(25)) | place
        parts = {"action": "created", "pull_request": self._pull(), "comment": comment}
        return self._delivery("pull_request_review_comment", login, parts)

    def _pull_push(self) -> Delivery:
        return self._delivery("pull_request", self._person(), {"action": "synchronize", "pull_request": self._pull()})

    def _ci_result(self) -> Delivery:
        conclusion = "failure" if self._random.random() < 0.1 else "success"
        run = payloads.run(self._repo, self._serial, self._commit_in_ci(), conclusion)
        return self._delivery("check_run", self._person(), {"action": "completed", "check_run": run})

    def _ci_progress(self) -> Delivery:
        job = payloads.run(self._repo, self._serial, self._commit_in_ci(), None)
        return self._delivery("workflow_job", self._person(), {"action": "in_progress", "workflow_job": job})

    def _branch_push(self) -> Delivery:
        login = self._person()
        return self._delivery("push", login, payloads.push(self._repo, login, _commit(-self._serial), self._prose(10)))

    def _comment(self, login: str, number: int, text: str, decision: Decision = Decision.DROPPED) -> Delivery:
        comment = payloads.comment(self._repo, self._serial, login, text)
        parts = {"action": "created", "issue": self._issue(number), "comment": comment}
        return self._delivery("issue_comment", login, parts, decision)

    def _delivery(self, name: str, login: str, parts: Item, decision: Decision = Decision.DROPPED) -> Delivery:
        self._serial += 1
        payload = parts | self._shared | {"sender": payloads.account(login), "padding": ""}
        payload["padding"] = self._prose(BYTES // 4)[: max(BYTES - len(_encoded(payload)), 0)]
        body = _encoded(payload)
        return Delivery(signed_headers(self._secret, name, body), body, decision)

    def _issue(self, number: int) -> Item:
        return payloads.issue(self._repo, number, _PEOPLE[number % len(_PEOPLE)], self._prose(120))

    def _pull(self) -> Item:
        return payloads.pull(self._repo, self._thread() & ~1, self._person(), self._prose(120), _commit(-self._serial))

    def _commit_in_ci(self) -> str:
        return _commit(self._serial * 22 // (100 * _RESULTS_PER_COMMIT))

    def _thread(self) -> int:
        return _FIRST_THREAD + self._random.randrange(THREADS)

    def _person(self) -> str:
        return self._random.choice(_PEOPLE)

    def _prose(self, words: int) -> str:
        return " ".join(self._random.choices(_WORDS.split(), k=words))


def _commit(number: int) -> str:
    return hashlib.sha1(str(number).encode()).hexdigest()


def _encoded(payload: Item) -> bytes:
    return json.dumps(payload, separators=(",", ":")).encode()

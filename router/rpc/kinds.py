"""Every kind of question, and what answers it."""

from typing import Any

from router.rpc import Answerer, checks, commits, diffs, issues, review_threads, slack_thread
from router.rpc.linked import open_linked
from router.rpc.mounts import fetch_to_read
from router.rpc.submodules import recheck_submodules
from tickets.core.links import OpenLinked
from tickets.queue import rpc_requests
from tickets.queue.rpc import Question
from tickets.runs.mounts import FetchToRead, RecheckSubmodules
from tickets.transfers import FetchCommits, SendCommits

ANSWERERS: dict[type[Question[Any]], Answerer] = {
    FetchCommits: commits.fetch_commits,
    SendCommits: commits.send_commits,
    FetchToRead: fetch_to_read,
    RecheckSubmodules: recheck_submodules,
    OpenLinked: open_linked,
    rpc_requests.ReadIssue: issues.read_issue,
    rpc_requests.FindIssues: issues.find_issues,
    rpc_requests.ReadDiff: diffs.read_diff,
    rpc_requests.FindHunks: diffs.find_hunks,
    rpc_requests.ReadReviews: review_threads.read_reviews,
    rpc_requests.ReadChecks: checks.read_checks,
    rpc_requests.ReadSlackThread: slack_thread.read_slack_thread,
}

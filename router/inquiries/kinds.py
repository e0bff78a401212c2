"""Every kind of question, and what answers it."""

from typing import Any

from router.inquiries import Answerer, checks, commits, diffs, issues, review_threads, slack_thread
from router.inquiries.linked import open_linked
from router.inquiries.other_repos import fetch_to_read
from router.inquiries.submodules import recheck_submodules
from tickets import readings
from tickets.inquiries import Question
from tickets.links import OpenLinked
from tickets.other_repos import FetchToRead, RecheckSubmodules
from tickets.transfers import FetchCommits, SendCommits

ANSWERERS: dict[type[Question[Any]], Answerer] = {
    FetchCommits: commits.fetch_commits,
    SendCommits: commits.send_commits,
    FetchToRead: fetch_to_read,
    RecheckSubmodules: recheck_submodules,
    OpenLinked: open_linked,
    readings.ReadIssue: issues.read_issue,
    readings.FindIssues: issues.find_issues,
    readings.ReadDiff: diffs.read_diff,
    readings.FindHunks: diffs.find_hunks,
    readings.ReadReviews: review_threads.read_reviews,
    readings.ReadChecks: checks.read_checks,
    readings.ReadSlackThread: slack_thread.read_slack_thread,
}

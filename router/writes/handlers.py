"""The handler of each kind of write."""

from typing import Any

from router.writes import deploys, issues, labels, merges, notifications, posts, pull_request, push, reviews, tool_calls
from router.writes.base import WriteHandler
from tickets.models import repo_writes, writes

HANDLERS: dict[type[writes.Write], WriteHandler[Any]] = {
    writes.Say: posts.TextHandler(),
    writes.Notice: posts.TextHandler(),
    writes.Whisper: posts.TextHandler(),
    writes.GateRequest: posts.GateRequestHandler(),
    writes.GateOutcome: posts.GateOutcomeHandler(),
    writes.Status: posts.StatusHandler(),
    writes.OpenThread: posts.OpenThreadHandler(),
    writes.Share: posts.ShareHandler(),
    writes.Reaction: posts.ThreadHandler(),
    writes.Digest: notifications.DigestHandler(),
    writes.Reminder: notifications.ReminderHandler(),
    writes.Push: push.PushHandler(),
    writes.OpenPull: pull_request.PullHandler(),
    writes.MarkReady: merges.MarkReadyHandler(),
    writes.Merge: merges.MergeHandler(),
    writes.Enqueue: merges.EnqueueHandler(),
    writes.Dequeue: merges.DequeueHandler(),
    writes.Tag: deploys.TagHandler(),
    writes.Dispatch: deploys.DispatchHandler(),
    writes.Deployment: deploys.DeploymentHandler(),
    writes.CallTool: tool_calls.ToolCallHandler(),
    repo_writes.Review: reviews.ReviewHandler(),
    repo_writes.AddLabels: labels.LabelHandler(),
    repo_writes.Assign: labels.LabelHandler(),
    repo_writes.CreateIssue: issues.IssueHandler(),
}


def handler_of(write: writes.Write) -> WriteHandler[Any]:
    return HANDLERS[type(write)]

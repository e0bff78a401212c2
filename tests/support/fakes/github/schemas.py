"""GitHub's own description of each call that Signalbox makes, through githubkit's generated models."""

import json
import re
from importlib import import_module
from types import UnionType
from typing import Annotated, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from router.github.api.transport import API_VERSION
from tests.support.rig.parts import missing

# The request's model without its prefix, and the reply's. ~ is a repository, * one segment, and [X] a list of X.
CALLS = {
    "GET /app": (None, "Integration"),
    "GET /user": (None, "PrivateUser"),
    "GET /users/*": (None, "PublicUser"),
    "GET ~/installation": (None, "Installation"),
    "POST /app/installations/*/access_tokens": (
        "AppInstallationsInstallationIdAccessTokensPostBody",
        "InstallationToken",
    ),
    "GET ~": (None, "FullRepository"),
    "GET ~/collaborators/*/permission": (None, "RepositoryCollaboratorPermission"),
    "GET ~/issues/*": (None, "Issue"),
    "GET ~/pulls/*/reviews": (None, "[PullRequestReview]"),
    "GET ~/issues/*/comments": (None, "[IssueComment]"),
    "POST ~/issues/*/comments": ("~IssuesIssueNumberCommentsPostBody", "IssueComment"),
    "PATCH ~/issues/comments/*": ("~IssuesCommentsCommentIdPatchBody", "IssueComment"),
    "POST ~/issues/*/reactions": ("~IssuesIssueNumberReactionsPostBody", "Reaction"),
    "POST ~/issues/comments/*/reactions": ("~IssuesCommentsCommentIdReactionsPostBody", "Reaction"),
    "POST ~/pulls/comments/*/reactions": ("~PullsCommentsCommentIdReactionsPostBody", "Reaction"),
    "GET ~/pulls/*/comments": (None, "[PullRequestReviewComment]"),
    "POST ~/pulls/*/comments/*/replies": (
        "~PullsPullNumberCommentsCommentIdRepliesPostBody",
        "PullRequestReviewComment",
    ),
    "GET ~/pulls": (None, "[PullRequestSimple]"),
    "POST ~/pulls": ("~PullsPostBody", "PullRequest"),
    "GET ~/pulls/*": (None, "PullRequest"),
    "PATCH ~/pulls/*": ("~PullsPullNumberPatchBody", "PullRequest"),
    "GET ~/rules/branches/*": (None, "[RepositoryRuleDetailedOneof0]"),
    "PUT ~/pulls/*/merge": ("~PullsPullNumberMergePutBody", "PullRequestMergeResult"),
    "GET ~/commits/*/check-runs": (None, "~CommitsRefCheckRunsGetResponse200"),
    "GET ~/commits/*/status": (None, "CombinedCommitStatus"),
    "POST ~/actions/workflows/*/dispatches": ("~ActionsWorkflowsWorkflowIdDispatchesPostBody", None),
    "GET ~/actions/workflows/*/runs": (None, "~ActionsWorkflowsWorkflowIdRunsGetResponse200"),
    "POST ~/deployments": ("~DeploymentsPostBody", "Deployment"),
    "GET ~/deployments": (None, "[Deployment]"),
}
# Made only by polling and for CI. GraphQL and the redirect to a log have no schema here.
UNPROMPTED_CALLS = {
    "GET /user/repos": (None, "[Repository]"),
    "GET /app/installations": (None, "[Installation]"),
    "GET /installation/repositories": (None, "InstallationRepositoriesGetResponse200"),
    "GET ~/issues": (None, "[Issue]"),
    "POST ~/issues": ("~IssuesPostBody", "Issue"),
    "GET ~/issues/comments": (None, "[IssueComment]"),
    "GET ~/issues/events": (None, "[IssueEvent]"),
    "GET ~/pulls/comments": (None, "[PullRequestReviewComment]"),
    "GET ~/git/ref/heads/*": (None, "GitRef"),
    "GET ~/compare/*": (None, "CommitComparison"),
}
REVIEWING_CALLS = {
    "POST ~/pulls/*/reviews": ("~PullsPullNumberReviewsPostBody", "PullRequestReview"),
    "POST ~/issues/*/labels": ("~IssuesIssueNumberLabelsPostBodyOneof0", "[Label]"),
    "POST ~/issues/*/assignees": ("~IssuesIssueNumberAssigneesPostBody", "Issue"),
    "GET /search/issues": (None, "SearchIssuesGetResponse200"),
}
ALL_CALLS = REVIEWING_CALLS | UNPROMPTED_CALLS | CALLS | {"GET ~/branches/*": (None, "BranchWithProtection")}


def call_of(request):
    """Its key in ALL_CALLS, or the request itself if it has none."""
    line = f"{request.method} {request.path}"
    fitting = (call for call in ALL_CALLS if re.fullmatch(call.replace("~", "/repos/*/*").replace("*", "[^/]+"), line))
    return next(fitting, line)


def model(name):
    try:
        models = import_module(f"githubkit_schemas.v{API_VERSION.replace('-', '_')}.models")
    except ImportError:
        missing(f"the package githubkit-schemas[{API_VERSION}]")
    if name is None:
        return type(None)
    found = getattr(models, name.strip("[]").replace("~", "ReposOwnerRepo"))
    return list[found] if name.startswith("[") else found


def mismatches(value, shape, where=""):
    """Fields that `shape` lacks, or has with another type. Fields that `value` leaves out are no mismatch."""
    origin = get_origin(shape)
    if origin is Annotated:
        return mismatches(value, get_args(shape)[0], where)
    if origin in (Union, UnionType):
        each_way = [mismatches(value, each, where) for each in get_args(shape)]
        return min(each_way, key=lambda found: (any(each.startswith(f"{where} is ") for each in found), len(found)))
    if origin is list and isinstance(value, list):
        return [found for item in value for found in mismatches(item, get_args(shape)[0], f"{where}[]")]
    if isinstance(shape, type) and issubclass(shape, BaseModel) and isinstance(value, dict):
        return _field_mismatches(value, shape, where)
    try:
        TypeAdapter(shape).validate_json(json.dumps(value), strict=True)
    except ValidationError:
        return [f"{where} is {value!r}"]
    return []


def _field_mismatches(value, shape, where):
    fields = {field.alias or name: field.annotation for name, field in shape.model_fields.items()}
    found = []
    for key, each in value.items():
        if key in fields:
            found += mismatches(each, fields[key], f"{where}.{key}")
        elif shape.model_config.get("extra") != "allow":
            found.append(f"{where}.{key} does not exist")
    return found

"""The objects that GitHub's webhooks are made of, with as many links and as much nesting as it gives them."""

from typing import Any

from signalbox.demo.github import timestamp, user

Item = dict[str, Any]

_API, _SITE = "https://api.github.example", "https://github.example"
_ACCOUNT_LINKS = "avatar events followers following gists organizations received_events repos starred subscriptions"
_REPOSITORY_LINKS = """archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
    languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams
    trees"""
_FEATURES = "discussions downloads issues pages projects wiki"
_REACTIONS = "+1 -1 confused eyes heart hooray laugh rocket"


def account(login: str) -> Item:
    known = user(login)
    return known | _resource(f"users/{login}", known["id"], _ACCOUNT_LINKS) | {"site_admin": False}


def repository(name: str) -> Item:
    return _resource(f"repos/{name}", 1, _REPOSITORY_LINKS) | {
        "name": name.partition("/")[2],
        "full_name": name,
        "private": False,
        "owner": account(name.partition("/")[0]),
        "default_branch": "main",
        "topics": ["api", "billing"],
        "license": {"key": "mit", "name": "MIT License", "url": f"{_API}/licenses/mit"},
        **{f"has_{feature}": True for feature in _FEATURES.split()},
        **dict.fromkeys(("forks_count", "open_issues_count", "size", "stargazers_count", "watchers_count"), 120),
        **_dates(),
    }


def issue(repo: str, number: int, login: str, body: str) -> Item:
    return _written(f"repos/{repo}/issues/{number}", 10**6 + number, login, body, "comments events labels timeline") | {
        "number": number,
        "title": f"Invoices are slow to load, case {number}",
        "state": "open",
        "labels": [label(repo, "bug")] if number % 2 else [],
        "assignees": [],
        "milestone": None,
        "locked": False,
    }


def pull(repo: str, number: int, login: str, body: str, commit: str) -> Item:
    ends = {"head": (f"topic-{number}", commit), "base": ("main", "0" * 40)}
    return issue(repo, number, login, body) | {
        **{end: {"ref": ref, "sha": sha, "repo": {"id": 1, "full_name": repo}} for end, (ref, sha) in ends.items()},
        "draft": False,
        "merged": False,
    }


def comment(repo: str, number: int, login: str, body: str) -> Item:
    return _written(f"repos/{repo}/issues/comments/{number}", number, login, body, "issue")


def label(repo: str, name: str) -> Item:
    return _resource(f"repos/{repo}/labels/{name}", len(name)) | {"name": name, "color": "d73a4a", "default": False}


def run(repo: str, number: int, commit: str, conclusion: str | None) -> Item:
    """A check run, or a workflow's job."""
    app = _resource("apps/ci", 15, "external") | {"slug": "ci", "owner": account("ci-vendor"), **_dates()}
    suite = _resource(f"repos/{repo}/check-suites/{number}", number) | {"head_branch": f"topic-{commit[:6]}"}
    return _resource(f"repos/{repo}/check-runs/{number}", number, "details") | {
        "name": "test",
        "head_sha": commit,
        "status": "completed" if conclusion else "in_progress",
        "conclusion": conclusion,
        "started_at": timestamp(),
        "completed_at": timestamp() if conclusion else None,
        "output": {"title": "Tests", "summary": "412 tests ran.", "annotations_count": 0},
        "check_suite": suite | {"head_sha": commit, "app": app, "pull_requests": [], **_dates()},
        "app": app,
    }


def push(repo: str, login: str, commit: str, message: str) -> Item:
    person = {"name": login, "email": f"{login}@example.com", "username": login}
    head = {"id": commit, "message": message, "url": f"{_SITE}/{repo}/commit/{commit}", "timestamp": timestamp()}
    change = head | {"author": person, "committer": person, "added": [], "modified": ["billing/invoices.py"]}
    ends = {"ref": f"refs/heads/topic-{commit[:6]}", "before": "0" * 40, "after": commit}
    return ends | {"pusher": person, "commits": [change] * 3, "head_commit": change}


def _written(path: str, number: int, login: str, body: str, links: str) -> Item:
    reactions = {"url": f"{_API}/{path}/reactions", "total_count": 0, **dict.fromkeys(_REACTIONS.split(), 0)}
    return _resource(path, number, links) | {"user": account(login), "body": body, "reactions": reactions, **_dates()}


def _resource(path: str, number: int, links: str = "") -> Item:
    own = {"id": number, "node_id": f"node-{number:016}", "url": f"{_API}/{path}", "html_url": f"{_SITE}/{path}"}
    return own | {f"{link}_url": f"{_API}/{path}/{link}" for link in links.split()}


def _dates() -> Item:
    return dict.fromkeys(("created_at", "updated_at"), timestamp())

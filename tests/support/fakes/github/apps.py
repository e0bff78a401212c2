"""The fake GitHub, with Apps made from manifests and with what it tells about a credential."""

import json
import secrets
from base64 import b64encode
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urlsplit

from signalbox.demo.github import NOT_FOUND
from signalbox.demo.serving import Response
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.github.keys import private_pem, public_pem
from tests.support.fakes.github.people import FakeGitHub

WEBHOOK_SECRET = "made-by-github-0123456789"
USUAL_PERMISSIONS = {
    **dict.fromkeys(("metadata", "checks", "statuses", "actions"), "read"),
    **dict.fromkeys(("contents", "issues", "pull_requests"), "write"),
}
_PERMISSION_FOR = {
    **dict.fromkeys(("issues", "issue_comment"), "issues"),
    **dict.fromkeys(("pull_request", "pull_request_review", "pull_request_review_comment"), "pull_requests"),
    **dict.fromkeys(("check_run", "check_suite"), "checks"),
    "status": "statuses",
    "workflow_run": "actions",
    "push": "contents",
}
ALL_EVENTS = list(_PERMISSION_FOR)


class Form(HTMLParser):
    """What a browser would make of the page."""

    def __init__(self, page):
        super().__init__()
        self.tags = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        attributes = dict(attributes)
        if tag == "form" and attributes["method"] == "post":
            self.action = attributes["action"]
        elif tag == "input" and attributes["name"] == "manifest":
            self.manifest = json.loads(attributes["value"])


class AppGitHub(FakeGitHub):
    def __init__(self, *args, **kwargs):
        self.owner_type = "Organization"
        self.app_permissions = dict(USUAL_PERMISSIONS)
        self.accepted_permissions = None  # none: all that the App has
        self.app_events = []
        self.hook_url = None
        self.hook_deliveries = []
        self.is_installed = True
        self.token_scopes = "repo"  # none: a fine-grained token
        self.workflows = {}  # by file: its state and its text
        self.environments = set()
        self._codes = {}
        super().__init__(*args, **kwargs)
        self.app_public_key = public_pem()

    def confirm(self, form):
        """A person presses Create. Returns the address that their browser is sent to."""
        manifest = form.manifest
        assert manifest["url"] and len(manifest["name"]) <= 34
        assert manifest.get("hook_attributes", {"url": "none"})["url"]
        assert all(
            _PERMISSION_FOR[each] in manifest["default_permissions"] for each in manifest.get("default_events", ())
        )
        code = secrets.token_hex(20)
        self._codes[code] = manifest
        state = parse_qs(urlsplit(form.action).query)["state"][0]
        return f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': state})}"

    def respond(self, request):
        response = super().respond(request)
        if response and self.token_scopes is not None and request.headers.get("authorization", "").endswith(TOKEN):
            return replace(response, headers={**response.headers, "X-OAuth-Scopes": self.token_scopes})
        return response

    def routes(self):
        return [
            ("POST", "/app-manifests/([^/]+)/conversions", self._convert),
            ("GET", "/users/acme", lambda _: Response(200, {"login": "acme", "type": self.owner_type})),
            ("GET", "/app", lambda _: Response(200, self._app())),
            (
                "GET",
                "/app/hook/config",
                lambda _: Response(200, {"url": self.hook_url}) if self.hook_url else NOT_FOUND,
            ),
            ("GET", "/app/hook/deliveries", lambda _: Response(200, self.hook_deliveries)),
            ("GET", "/app/installations", lambda _: Response(200, [self._installation()] * self.is_installed)),
            ("GET", "/installation/repositories", lambda _: Response(200, {"repositories": [self.repository]})),
            (
                "GET",
                "~/installation",
                lambda _: Response(200, self._installation()) if self.is_installed else NOT_FOUND,
            ),
            ("GET", "~/actions/workflows/([^/]+)", self._workflow),
            ("GET", "~/contents/.github/workflows/([^/]+)", self._workflow),
            (
                "GET",
                "~/environments/(.+)",
                lambda _, name: Response(200, {}) if name in self.environments else NOT_FOUND,
            ),
            *super().routes(),
        ]

    def _refusal(self, request):
        is_open_to_all = request.path.startswith(("/app-manifests/", "/users/acme"))
        return None if is_open_to_all else super()._refusal(request)

    def _app(self):
        return {
            "id": 7,
            "slug": "signalbox",
            "html_url": f"{self.server.url}/github-apps/signalbox",
            "owner": {"login": "acme", "type": self.owner_type},
            "permissions": self.app_permissions,
            "events": self.app_events,
        }

    def _installation(self):
        permissions = self.accepted_permissions or self.app_permissions
        return {"id": 70, "html_url": f"{self.server.url}/settings/installations/70", "permissions": permissions}

    def _convert(self, request, code):
        if (manifest := self._codes.pop(code, None)) is None:
            return NOT_FOUND
        self.app_permissions, self.app_events = manifest["default_permissions"], manifest.get("default_events", [])
        self.hook_url = manifest.get("hook_attributes", {}).get("url")
        return Response(201, self._app() | {"pem": private_pem(), "webhook_secret": WEBHOOK_SECRET})

    def _workflow(self, request, file):
        if file not in self.workflows:
            return NOT_FOUND
        state, text = self.workflows[file]
        return Response(200, {"state": state, "content": b64encode(text.encode()).decode()})

"""The console's API, as a script or a signed-in browser calls it."""

import base64
import hashlib
import secrets

import httpx

from router.console.guard import COOKIE
from tickets.admin import tokens


def make_token(world, person=None, **options):
    return world.ledger.commit(tokens.create, f"{person or 'ops'}-{secrets.token_hex(2)}", person, **options)


def client(world, **headers):
    return httpx.Client(base_url=world.daemon.url, headers=headers, trust_env=False, verify=False, timeout=60)


class Api:
    """With no person, the operator. Actions return once the daemon has settled."""

    def __init__(self, world, person=None, **options):
        self._world = world
        self.token = make_token(world, person, **options)

    def get(self, path, **query):
        with client(self._world, authorization=f"Bearer {self.token}") as http:
            return http.get(f"/api/v1/{path}", params=query)

    def post(self, path, headers=None, *, settle=True, **body):
        with client(self._world, authorization=f"Bearer {self.token}") as http:
            response = http.post(f"/api/v1/{path}", json=body, headers=headers)
        if settle:
            self._world.settle()
        return response

    def pending(self, number=1):
        return self._world.ticket(number)["pending"]["digest"]

    def approve(self, number=1):
        return self.post(f"tickets/T-{number}/approve", digest=self.pending(number))


def signed_in(world, secret):
    """A client with a session's cookie, and that session's CSRF token."""
    http = client(world)
    assert http.post("/sign-in", data={"token": secret}).status_code == 303
    return http, hashlib.sha256(f"csrf:{http.cookies[COOKIE]}".encode()).hexdigest()


def attached(name, content):
    """As the `base64` command writes it, in lines."""
    return {"name": name, "content": base64.encodebytes(content).decode()}


def refused(response):
    return response.status_code, response.json().get("error")

"""Delivers the fakes' webhooks badly: late, out of order, more than once, and to any router."""

import json
import random
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from signalbox.demo.github import signed_headers
from tests.fakes.slack import http_body, signed

_LATE, _REPEATED = 0.3, 0.3  # shares of all deliveries
_LONGEST_DELAY = 3
_RETRY_SECONDS = 0.5
_CARRIERS = 6


@dataclass(eq=False)
class Letter:
    source: str
    body: bytes
    headers: dict | None  # Slack's are signed as they leave
    due_at: float
    is_acknowledged: bool = False


class Postman:
    def __init__(self, github, slack, addresses, seed):
        """`addresses` gives the routers' URLs, as a load balancer with no health check would know them."""
        self.letters = []
        self.repeats = self.retries = self.overtakers = 0
        self._secret = github.secret
        self._addresses = addresses
        self._random = random.Random(seed)
        self._bag = []
        self._lock = threading.Lock()
        self._author = threading.local()
        self._closing = threading.Event()
        self._http = httpx.Client(trust_env=False, verify=False, timeout=10)
        github.deliver = github.echo = self._from_github
        slack.deliver = lambda payload: self._post("slack", http_body(payload), lambda: None)
        for _ in range(_CARRIERS):
            threading.Thread(target=self._carry, daemon=True).start()

    def close(self):
        self._closing.set()

    @property
    def is_idle(self):
        return all(letter.is_acknowledged for letter in self.letters)

    @contextmanager
    def collecting(self):
        """Gives the letters that this thread causes meanwhile."""
        self._author.letters = letters = []
        yield letters
        del self._author.letters

    def _from_github(self, event, payload):
        body = json.dumps(payload).encode()
        self._post("github", body, lambda: signed_headers(self._secret, event, body))

    def _post(self, source, body, new_headers):
        with self._lock:
            chance, now = self._random.random, time.monotonic()
            letters = [Letter(source, body, new_headers(), now + (chance() < _LATE) * chance() * _LONGEST_DELAY)]
            while chance() < _REPEATED:
                # A redelivery keeps its id, and a second webhook's copy has its own. Half race the first.
                headers = letters[0].headers if chance() < 0.5 else new_headers()
                delay = (chance() < 0.5) * chance() * _LONGEST_DELAY
                letters.append(Letter(source, body, headers, letters[0].due_at + delay))
            self.overtakers += any(each.due_at > letters[0].due_at for each in self._bag)
            self.repeats += len(letters) - 1
            self.letters += letters
            self._bag += letters
        getattr(self._author, "letters", []).extend(letters)

    def _carry(self):
        while not self._closing.wait(0.05):
            while letter := self._take():
                letter.is_acknowledged = self._send(letter)
                if not letter.is_acknowledged:
                    with self._lock:
                        self.retries += 1
                        letter.due_at = time.monotonic() + _RETRY_SECONDS
                        self._bag.append(letter)

    def _take(self):
        with self._lock:
            letter = min(self._bag, key=lambda each: each.due_at, default=None)
            if letter is None or letter.due_at > time.monotonic() or self._closing.is_set():
                return None
            self._bag.remove(letter)
            return letter

    def _send(self, letter):
        if not (addresses := self._addresses()):
            return False
        url = f"{self._random.choice(addresses)}/webhooks/{letter.source}"
        try:
            return self._http.post(url, content=letter.body, headers=letter.headers or signed(letter.body)).is_success
        except httpx.TransportError:
            return False

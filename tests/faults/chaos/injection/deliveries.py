"""Delivers the fakes' webhooks and envelopes badly: late, out of order, more than once, and to any router."""

import json
import math
import random
import threading
import time
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

import httpx

from signalbox.demo.github import signed_headers
from tests.support.fakes.slack import http_body, signed

_LATE, _REPEATED = 0.3, 0.3  # shares of all deliveries
_LONGEST_DELAY = 3
_RETRY_SECONDS = 0.5
_CARRIERS = 6
_ACK_SECONDS, _ENVELOPE_TRIES = 3, 4  # as in Slack


@dataclass(eq=False)
class Delivery:
    source: str
    body: bytes | dict
    headers: dict | None  # Slack's are signed as they leave
    due_at: float
    tries: int = 0
    is_settled: bool = False  # from now on it is Signalbox's to act on


class Deliverer:
    """Sends each webhook again until it gets a 2xx."""

    def __init__(self, cluster, seed):
        self.deliveries = []
        self.repeats = self.retries = self.overtakers = 0
        self._cluster = cluster
        self._random = random.Random(seed)
        self._bag = []
        self._lock = threading.Lock()
        self._author = threading.local()
        self._http = httpx.Client(trust_env=False, verify=False, timeout=10)
        cluster.world.github.deliver = cluster.world.github.echo = self._from_github
        cluster.world.slack.deliver = self._from_slack
        for _ in range(_CARRIERS):
            threading.Thread(target=self._carry, daemon=True).start()

    @property
    def is_idle(self):
        return all(delivery.is_settled for delivery in self.deliveries)

    @contextmanager
    def collecting(self, *, hold=False):
        """Gives the deliveries that this thread causes meanwhile. Those that are held wait for `release`."""
        self._author.deliveries = deliveries = []
        self._author.delay = math.inf if hold else 0
        yield deliveries
        del self._author.deliveries, self._author.delay

    def release(self, deliveries):
        for delivery in deliveries:
            delivery.due_at = min(delivery.due_at, time.monotonic())

    def _from_github(self, event, payload):
        body = json.dumps(payload).encode()
        self._post("github", body, lambda: signed_headers(self._cluster.world.github.secret, event, body))

    def _from_slack(self, payload):
        self._post("slack", http_body(payload))

    def _post(self, source, body, new_headers=lambda: None):
        with self._lock:
            chance, now = self._random.random, time.monotonic() + getattr(self._author, "delay", 0)
            deliveries = [Delivery(source, body, new_headers(), now + (chance() < _LATE) * chance() * _LONGEST_DELAY)]
            while chance() < _REPEATED:
                # A redelivery keeps its id, and a second webhook's copy has its own. Half race the first.
                headers = deliveries[0].headers if chance() < 0.5 else new_headers()
                delay = (chance() < 0.5) * chance() * _LONGEST_DELAY
                deliveries.append(Delivery(source, body, headers, deliveries[0].due_at + delay))
            self.overtakers += any(each.due_at > deliveries[0].due_at for each in self._bag)
            self.repeats += len(deliveries) - 1
            self.deliveries += deliveries
            self._bag += deliveries
        getattr(self._author, "deliveries", []).extend(deliveries)

    def _carry(self):
        while True:
            time.sleep(0.1)
            while delivery := self._take():
                delivery.tries += 1
                is_acknowledged = self._send(delivery)
                delivery.is_settled = is_acknowledged or self._gives_up(delivery)
                with self._lock:
                    self.retries += not is_acknowledged
                    if not delivery.is_settled:
                        delivery.due_at = time.monotonic() + _RETRY_SECONDS
                        self._bag.append(delivery)

    def _take(self):
        with self._lock:
            delivery = min(self._bag, key=lambda each: each.due_at, default=None)
            if delivery is None or delivery.due_at > time.monotonic():
                return None
            self._bag.remove(delivery)
            return delivery

    def _send(self, delivery):
        """As through a load balancer with no health check."""
        url = f"{self._random.choice(self._cluster.addresses())}/webhooks/{delivery.source}"
        try:
            return self._http.post(
                url, content=delivery.body, headers=delivery.headers or signed(delivery.body)
            ).is_success
        except httpx.TransportError:
            return False

    def _gives_up(self, delivery):
        return False


class SocketDeliverer(Deliverer):
    """GitHub sends nothing, and Slack uses the newest socket."""

    def _from_github(self, event, payload):
        pass

    def _from_slack(self, payload):
        self._post("slack", deepcopy(payload))

    def _send(self, delivery):
        slack, kind = self._cluster.world.slack, "events_api" if "event" in delivery.body else "interactive"
        connection = next(reversed(slack.connections), None)
        if connection is None or not connection.delivers:
            return False
        try:
            return slack.send_envelope(kind, delivery.body, connection).result(_ACK_SECONDS)
        except TimeoutError:
            return False

    def _gives_up(self, delivery):
        """A message is then left to be found in the history. A button leaves no trace, so people press it again."""
        return "event" in delivery.body and delivery.tries >= _ENVELOPE_TRIES

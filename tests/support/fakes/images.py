"""An image model's endpoint, with scripted answers."""

import asyncio
import base64
from collections import deque

import pytest

from adapters.llm import images
from adapters.llm.images import ImageSettings
from signalbox.demo.serving import JsonServer, Response
from tests.support.fakes.faults import Pause

KEY = "painter-key-0123456789"
PNG = b"\x89PNG\r\n\x1a\n and so on"
BASE64 = base64.b64encode(PNG).decode()


def answer(**item):
    return Response(200, {"created": 1, "data": [item], "usage": {"input_tokens": 11, "output_tokens": 700}})


class FakeImageModel:
    def __init__(self):
        self.requests, self.steps = [], deque()
        self.server = JsonServer(self._respond)
        self.table = {"provider": "openai-compatible", "name": "painter", "base_url": f"{self.server.url}/v1"}
        self.table["api_key_env"] = "PAINTER_KEY"

    def _respond(self, request):
        self.requests.append(request)
        step = self.steps.popleft()
        return step.hold() if isinstance(step, Pause) else step

    def paint(self, *steps, **settings):
        self.steps.extend(steps)
        return asyncio.run(images.generate(ImageSettings(**self.table | settings), "A fox", None))


@pytest.fixture
def painter(monkeypatch):
    monkeypatch.setenv("PAINTER_KEY", KEY)
    painter = FakeImageModel()
    yield painter
    painter.server.close()

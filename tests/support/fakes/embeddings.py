"""OpenAI's embeddings API. A vector counts a text's words, so texts are as similar as the words that they share."""

import re
import zlib
from collections import deque

from signalbox.demo.serving import JsonServer, Response
from tests.support.fakes.faults import Pause
from tests.support.fakes.model import KEY, fails

SIZE = 512


def vector_of(text):
    """Not of length 1, as with some real servers."""
    vector = [0.0] * SIZE
    for word in re.findall(r"[^\W_]+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % SIZE] += 1
    return vector


class FakeEmbeddings:
    """Give `table` as `[models.embedding]`. Its key is the fake model's, which `world` sets."""

    def __init__(self):
        self.requests = []
        self.outage = None  # a Response for every request, while it is set
        self._steps = deque()
        self.server = JsonServer(self._respond)
        self.table = {
            "provider": "openai-compatible",
            "name": "words",
            "base_url": f"{self.server.url}/v1",
            "api_key_env": "MODEL_API_KEY",
        }

    def will(self, *steps):
        """A step is a Response, a Pause, or None, which hangs up."""
        self._steps.extend(steps)

    @property
    def texts(self):
        return [text for request in self.requests for text in request.body["input"]]

    def close(self):
        self.server.close()

    def _respond(self, request):
        self.requests.append(request)
        if request.path != "/v1/embeddings":
            return fails(404, "no such path")
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return fails(401, "Incorrect API key provided", code="invalid_api_key")
        if self._steps:
            if not isinstance(step := self._steps.popleft(), Pause):
                return step
            step.hold()
        texts = request.body["input"]
        if not (texts and all(0 < len(text.encode()) <= 8192 for text in texts)):
            return fails(400, "'$.input' is invalid")
        data = [{"object": "embedding", "index": n, "embedding": vector_of(text)} for n, text in enumerate(texts)]
        tokens = sum(len(text.split()) for text in texts)
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        return self.outage or Response(200, {"object": "list", "data": data, "model": "words", "usage": usage})

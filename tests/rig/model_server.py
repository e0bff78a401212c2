"""A real, very small model behind an OpenAI-compatible server on loopback."""

import os
import shlex
import subprocess
from contextlib import contextmanager

import httpx

from tests.rig.parts import program
from tests.rig.ports import free_port
from tests.rig.waiting import until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_START_SECONDS = 300  # the first start downloads the model


@contextmanager
def model_server(log_file):
    """Yields the base URL. MODEL_SERVER_COMMAND names a `transformers` that lives in an environment of its own."""
    transformers = shlex.split(os.environ.get("MODEL_SERVER_COMMAND", "")) or [program("transformers")]
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [*transformers, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    with log_file.open("w") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        until(lambda: process.poll() is not None or _answers(url), log_file.read_text, _START_SECONDS)
        assert process.poll() is None, log_file.read_text()
        yield f"{url}/v1"
    finally:
        process.kill()
        process.wait()


def _answers(url):
    try:
        return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False

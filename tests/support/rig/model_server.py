"""A real, very small model behind an OpenAI-compatible server on loopback."""

import os
import re
import shlex
import subprocess
from contextlib import contextmanager

from tests.support.rig.parts import program
from tests.support.rig.waiting import until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_START_SECONDS = 300  # the first start downloads the model
_LISTENING = re.compile(r"running on (http://127\.0\.0\.1:\d+) ")


@contextmanager
def model_server(log_file):
    """Yields the base URL. MODEL_SERVER_COMMAND names a `transformers` that lives in an environment of its own."""
    transformers = shlex.split(os.environ.get("MODEL_SERVER_COMMAND", "")) or [program("transformers")]
    # It loads the model before it binds, so a port chosen here could be taken by then.
    command = [*transformers, "serve", MODEL, "--host", "127.0.0.1", "--port", "0", "--device", "cpu"]
    # PyTorch's threads spin while they wait for each other, which is long on a machine that other tests share.
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    with log_file.open("w") as log:
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        until(lambda: process.poll() is not None or _url(log_file), log_file.read_text, _START_SECONDS)
        assert process.poll() is None, log_file.read_text()
        yield f"{_url(log_file)}/v1"
    finally:
        process.kill()
        process.wait()


def _url(log_file):
    found = _LISTENING.search(log_file.read_text(errors="replace"))
    return found and found[1]

"""The npm package `emulate`, a GitHub and a Slack that were written independently of our fakes."""

import json
import socket
import subprocess

import httpx

from tests.support.rig.parts import program
from tests.support.rig.waiting import until

_STARTS = 3


class Emulator:
    def __init__(self, folder, seed, service="github"):
        command = [program("emulate"), "start", "--host", "127.0.0.1", "--service", service, "--seed", "seed.json"]
        program("node")
        (folder / "seed.json").write_text(json.dumps(seed))
        self._log_file = folder / "emulator.log"
        # It cannot choose a port itself, and another test may take ours before it does.
        for _ in range(_STARTS):
            if self._start(command, folder):
                return
        raise AssertionError(f"the emulator did not start: {self._log_file.read_text()}")

    def stop(self):
        self._process.kill()  # it keeps everything in memory
        self._process.wait()

    def as_user(self, token):
        """A client for what people do, and for seeing what Signalbox did without its own code."""
        hooks = {"response": [httpx.Response.raise_for_status]}
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=self.url, headers=headers, event_hooks=hooks, trust_env=False, timeout=30)

    def _start(self, command, folder):
        port = _free_port()
        self.url = f"http://127.0.0.1:{port}"
        with self._log_file.open("w") as log:
            self._process = subprocess.Popen(
                [*command, "--port", str(port), "--base-url", self.url],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            until(lambda: self._process.poll() is not None or self._is_listening(port), "the emulator to start")
        except BaseException:
            self.stop()
            raise
        return self._process.poll() is None

    def _is_listening(self, port):
        if self.url not in self._log_file.read_text():
            return False
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0


def _free_port():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return spare.getsockname()[1]

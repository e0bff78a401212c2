"""A throwaway Redis server that demands a password, and listens only on a socket in a temporary folder."""

import subprocess
import tempfile
from contextlib import contextmanager

import redis

from tests.support.rig.parts import program
from tests.support.rig.waiting import until

PASSWORD = "redis-password-0123456789"


@contextmanager
def redis_server():
    executable = program("redis-server")
    with tempfile.TemporaryDirectory(prefix="signalbox-redis-") as folder:
        server = Redis(executable, folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()


class Redis:
    def __init__(self, executable, folder):
        self.url = f"unix://:{PASSWORD}@{folder}/redis.sock"
        self.client = redis.Redis.from_url(self.url)
        options = ["--port", "0", "--unixsocket", f"{folder}/redis.sock", "--requirepass", PASSWORD, "--save", ""]
        self._command = [executable, *options, "--dir", folder]
        self._process = None

    def start(self):
        """It comes back empty."""
        if not self._process:
            self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
            until(self._is_ready, "Redis to start")

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
            self.client.close()

    def flush(self):
        self.client.flushall()

    def _is_ready(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

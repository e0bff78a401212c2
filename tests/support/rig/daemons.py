"""Two ways to run the daemon: `signalbox serve` as a process, or its Daemon in a thread, which starts faster."""

import asyncio
import json
import logging
import os
import threading
from pathlib import Path

import httpx

from adapters.logs import configure_logging
from signalbox.config.model import load_config
from signalbox.config.secrets import read_secrets
from signalbox.daemon.main import Daemon
from signalbox.storage.opening import open_ledger
from tests.support.rig.waiting import until


def plant_decoys(folder):
    """Signalbox's package names are common ones, and the folder that it runs from may hold others like them."""
    for name in ("worker", "rules", "router", "tickets", "adapters", "migrations"):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "__init__.py").write_text(f"raise SystemExit('imported a decoy {name}')\n")


class Logged:
    log_file: Path

    @property
    def text(self):
        return self.log_file.read_text()

    @property
    def log(self):
        whole_lines = self.text.split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    def logged(self, event):
        return [entry for entry in self.log if entry["event"] == event]


class DaemonProcess(Logged):
    def __init__(self, folder, log_file, env, launch):
        self.log_file = log_file
        self.process = launch(["serve"], folder, os.environ | env, log_file)
        try:
            until(lambda: '"daemon.listening"' in log_file.read_text() or not self.is_running, "the daemon to start")
        except AssertionError:
            self.kill()
            raise
        assert '"daemon.listening"' in log_file.read_text(), log_file.read_text()
        self.url = until(lambda: self.logged("daemon.listening"))[0]["url"]

    @property
    def is_running(self):
        return self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()


class DaemonThread(Logged):
    def __init__(self, folder, log_file):
        self.log_file = log_file
        self.url = None
        configure_logging()
        self._stream = log_file.open("w")
        logging.getLogger().handlers[0].setStream(self._stream)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(folder)))
        self._thread.start()
        until(lambda: self.url or not self.is_running, "the daemon to start")
        httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).raise_for_status()

    async def _serve(self, folder):
        config = load_config(folder / "signalbox.toml")
        with open_ledger(config) as ledger:
            self._daemon = Daemon(config, read_secrets(), ledger)
            self._loop = asyncio.get_running_loop()
            self.url = self._daemon.url
            await self._daemon.run()

    @property
    def is_running(self):
        return self._thread.is_alive()

    def stop(self):
        if self.is_running:
            self._loop.call_soon_threadsafe(self._daemon.stopping.set)
            self._thread.join(30)
        logging.getLogger().handlers.clear()
        self._stream.close()
        assert not self.is_running, "the daemon did not stop"

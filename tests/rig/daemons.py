"""Two ways to run the daemon: `signalbox serve` as a process, or its Daemon in a thread, which starts faster."""

import asyncio
import importlib
import json
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from adapters import crash_points
from adapters.logs import configure_logging
from signalbox.cli import main
from signalbox.config import load_config
from signalbox.daemon import Daemon
from signalbox.secrets import read_secrets
from signalbox.storage import open_ledger
from tests.rig.waiting import until

SIGNALBOX = str(Path(sys.executable).with_name("signalbox"))
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.rig.preloaded"])


def plant_decoys(folder):
    """Signalbox's package names are common ones, and the folder that it runs from may hold others like them."""
    for name in ("worker", "rules", "router", "tickets", "adapters", "migrations"):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "__init__.py").write_text(f"raise SystemExit('imported a decoy {name}')\n")


def start_afresh(folder, environment):
    """Makes a fork look like a process that was started there."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    importlib.reload(crash_points)  # it read the environment when it was preloaded
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def run_signalbox(*args, cwd, typed="", env=None):
    """A fork, because importing is most of what a command costs."""
    command = ["signalbox", *map(str, args)]
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, text in zip(streams, (typed, "", ""), strict=True):
            stream.write_text(text)
        process = FORKS.Process(target=_run_command, args=(command, cwd, os.environ | (env or {}), streams))
        process.start()
        process.join(150)
        code = process.exitcode
        process.kill()
        assert code is not None, f"{command} did not end"
        return subprocess.CompletedProcess(command, code, streams[1].read_text(), streams[2].read_text())


def _run_command(command, folder, environment, streams):
    start_afresh(folder, environment)
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR | os.O_APPEND), number)
    sys.stdin, sys.argv = os.fdopen(0), command
    sys.orig_argv = [sys.executable, SIGNALBOX, *command[1:]]  # `work` runs itself again
    main()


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
    def __init__(self, folder, log_file, env):
        self.log_file = log_file
        with log_file.open("w") as log:
            self.process = subprocess.Popen([SIGNALBOX, "serve"], cwd=folder, env=os.environ | env, stderr=log)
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

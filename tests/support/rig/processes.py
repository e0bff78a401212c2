"""Two ways to start the `signalbox` command: as installed, or as a fork that spares seconds of importing."""

import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from adapters import crash_points
from signalbox.cli import main

SIGNALBOX = str(Path(sys.executable).with_name("signalbox"))
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.rig.preloaded"])


def spawn(args, folder, env, log_file):
    with log_file.open("a") as log:
        return subprocess.Popen([SIGNALBOX, *args], cwd=folder, env=env, stderr=log, start_new_session=True)


class Fork:
    """As much of Popen as the tests use. `run` is what the new process calls."""

    def __init__(self, args, folder, env, log_file, run=main):
        log_file.touch()
        self._process = _FORKS.Process(target=_run, args=(args, folder, dict(env), log_file, run))
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "the command did not end"
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def _run(args, folder, environment, log_file, run):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    importlib.reload(crash_points)  # it read the environment when it was preloaded
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(log_file, os.O_WRONLY | os.O_APPEND), 2)
    sys.argv = ["signalbox", *args]
    sys.orig_argv = [sys.executable, SIGNALBOX, *args]  # `work` runs itself again
    run()


def run_signalbox(*args, cwd, typed="", env=None):
    args = [str(each) for each in args]
    with TemporaryDirectory() as folder:
        typing, output, errors = (Path(folder, name) for name in ("in", "out", "err"))
        typing.write_text(typed)
        output.touch()
        process = Fork(args, cwd, os.environ | (env or {}), errors, partial(_run_redirected, typing, output))
        try:
            code = process.wait(150)
        finally:
            process.kill()
        return subprocess.CompletedProcess(["signalbox", *args], code, output.read_text(), errors.read_text())


def _run_redirected(typing, output):
    os.dup2(os.open(typing, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), 1)
    sys.stdin = os.fdopen(0)
    main()

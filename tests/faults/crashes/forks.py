"""The `signalbox` command, with a scenario's crash points armed."""

import os
from functools import partial

from signalbox.cli import main
from tests.support.rig.daemons import Logged
from tests.support.rig.processes import Fork


class Forked(Logged):
    def __init__(self, args, folder, log_file, points, without=()):
        self.log_file = log_file
        environment = {name: value for name, value in os.environ.items() if name not in without}
        self.process = Fork(args, folder, environment, log_file, partial(_run, args, points))
        self.signal = self.process.send_signal

    @property
    def is_running(self):
        return self.process.poll() is None

    def wait(self):
        return self.process.wait(60)

    def stop(self):
        self.process.terminate()
        try:
            return self.wait()
        finally:
            self.process.kill()


def _run(args, points):
    if args != ["serve"]:
        os.dup2(os.openpty()[1], 1)  # an operator's terminal, which nobody reads
    points.install()
    main()

"""The `signalbox` command, forked from a process that has done the importing, which is most of a start's cost."""

import os
import sys

from adapters import crash_points
from signalbox.cli import main
from tests.rig.daemons import FORKS, Logged, start_afresh


class Forked(Logged):
    def __init__(self, args, folder, log_file, mines, without=()):
        self.log_file = log_file
        log_file.touch()
        environment = {name: value for name, value in os.environ.items() if name not in without}
        self.process = FORKS.Process(target=_run, args=(args, folder, log_file, environment, mines))
        self.process.start()

    @property
    def is_running(self):
        return self.process.is_alive()

    def signal(self, number):
        if self.is_running:
            os.kill(self.process.pid, number)

    def wait(self):
        self.process.join(60)
        return self.process.exitcode

    def stop(self):
        self.process.terminate()
        try:
            return self.wait()
        finally:
            self.process.kill()


def _run(args, folder, log_file, environment, mines):
    start_afresh(folder, environment)
    with log_file.open("a") as log:
        os.dup2(log.fileno(), 2)
    if args != ["serve"]:
        os.dup2(os.openpty()[1], 1)  # an operator's terminal, which nobody reads
    crash_points.on_visit = mines.on_visit
    sys.argv = ["signalbox", *args]
    main()

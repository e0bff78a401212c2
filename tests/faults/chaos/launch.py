"""Starts a run in a folder and namespaces of its own."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.faults.chaos.injection.disks import enclosed
from tests.faults.chaos.report import Tally


class Launch:
    def __init__(self, arguments, *, is_quiet=False):
        """A quiet one prints to `output.txt` in its folder."""
        self.folder = Path(tempfile.mkdtemp(prefix="signalbox-chaos-"))
        self.folder.chmod(0o711)  # under root, PostgreSQL runs as another user
        command = enclosed([sys.executable, "-m", "tests.faults.chaos.run", str(self.folder), *arguments], self.folder)
        with (self.folder / "output.txt").open("w") as file:
            output = {"stdout": file, "stderr": file} if is_quiet else {}
            self._process = subprocess.Popen(command, cwd=Path(__file__).parents[3], start_new_session=True, **output)

    @property
    def is_over(self):
        return self._process.poll() is not None

    def wait(self):
        self._process.wait()
        return Tally.read(self.folder)

    def discard(self):
        self._process.kill()  # and with it every process in its namespace
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

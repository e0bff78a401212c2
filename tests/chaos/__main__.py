"""`python -m tests.chaos`: makes a run's folder and namespaces, and keeps the folder only if the run fails."""

import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.chaos.disks import enclosed


def main(arguments):
    folder = Path(tempfile.mkdtemp(prefix="signalbox-chaos-"))
    folder.chmod(0o711)  # under root, PostgreSQL runs as another user
    command = [sys.executable, "-m", "tests.chaos.run", str(folder), *arguments]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with subprocess.Popen(enclosed(command, folder), start_new_session=True) as run:
        try:
            has_failed = run.wait() != 0
        except KeyboardInterrupt:
            run.kill()  # and with it every process in its namespace
            has_failed = False
    if (has_failed or "--keep" in arguments) and any(folder.glob("*.log")):
        print(f"The logs are in {folder}")
    else:
        shutil.rmtree(folder, ignore_errors=True)
    return int(run.returncode != 0)


sys.exit(main(sys.argv[1:]))

"""A script that runs a stdio server, and kills its process group when the server or Signalbox has gone.

A server should end when its input closes, but a busy one does not, and after `kill -9` nobody else is left to end it.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

_LOOK_SECONDS = 0.1


def main(parent: int, command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the whole group gets it, and this has to be the last to go
    try:
        server = subprocess.Popen(command)
        while os.getppid() == parent and server.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                server.wait(_LOOK_SECONDS)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])

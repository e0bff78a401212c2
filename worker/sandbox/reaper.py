"""A script that runs an unconfined command, then kills all that it left behind, in whatever session.

Only Linux lets a process adopt its orphaned descendants. Elsewhere the caller's kill of the process group has to do.
"""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_AWAITED = {signal.SIGCHLD, signal.SIGTERM}


def main(argv: list[str]) -> int:
    signal.signal(signal.SIGCHLD, lambda *_: None)  # some systems discard a signal that has no handler
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    shell = os.posix_spawn(argv[0], argv, os.environ, setsigmask=(), setsigdef=ignored_by_python)
    try:
        return _exit_code(shell)
    finally:
        _kill_descendants()


def _exit_code(shell: int) -> int:
    while signal.sigwait(_AWAITED) == signal.SIGCHLD:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == shell:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGTERM


def _kill_descendants() -> None:
    listing = Path(f"/proc/self/task/{os.getpid()}/children")
    with suppress(FileNotFoundError):
        while children := [int(pid) for pid in listing.read_text().split()]:
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)  # its own children are ours in the next round


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

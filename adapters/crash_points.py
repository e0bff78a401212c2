"""Named places where a test can have the process die as if by `kill -9`.

`SIGNALBOX_CRASH_AT=push.after_send` dies on the first visit, and `push.after_send:2` on the second.
"""

import os
import signal
from itertools import count

_target, _, _visit = os.environ.get("SIGNALBOX_CRASH_AT", "").partition(":")
_visits = count(1)


def crash_point(name: str) -> None:
    if name == _target and next(_visits) == int(_visit or 1):
        os.kill(os.getpid(), signal.SIGKILL)

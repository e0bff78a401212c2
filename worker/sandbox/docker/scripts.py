"""The shell scripts that run inside a container, and how to read their answers. They need only sh and sleep."""

import math

from worker.sandbox.limits import CPU_PERIOD, Controller, LimitEvents, Limits
from worker.sandbox.variables import EXEC_SHELL

# Process 1. A shell that waits for one child also reaps the orphans that it inherits.
IDLE = "while :; do sleep 86400; done"

# Prints the cgroup files that it is given, each by its name in version 1 or 2, without starting a process.
_SHOW = """show() {
  for file; do
    [ -r "/sys/fs/cgroup/$file" ] && while read -r line; do echo "$line"; done <"/sys/fs/cgroup/$file"
  done
  echo ==
}"""

SHOW_LIMITS = f"""{_SHOW}
show memory.max memory/memory.limit_in_bytes; show pids.max pids/pids.max; show cpu.max cpu/cpu.cfs_quota_us"""

# The command's stderr joins its stdout, which leaves this script's stderr free for its report.
#
# It waits for a token first: the SDK loses output that arrives together with the HTTP headers. The report carries
# the token, so a command cannot claim that the clean-up is done. The timer is for when the daemon has died.
# `kill -9 -1` spares only process 1 and the sender, so first it makes sure that process 1 is ours: an engine can be
# set to share the host's processes with its containers.
_SUPERVISE = """read -r token || exit
read -r first </proc/1/cmdline
case $first in *"{idle}"*) ;; *) echo "the container shares its host's processes, so nothing was run"; exit 125;; esac
exec 3>&2 2>/dev/null 4<&0 </dev/null
trap : HUP INT TERM
{end_with_daemon}
exec 4<&-
(trap '' HUP INT TERM; until sleep "$2"; do :; done; kill -9 -1) >/dev/null 3>&- &
(echo 1000 >/proc/self/oom_score_adj; exec 2>&1 3>&-; {ulimits} && {shell})
code=$?
set -- /proc/[0-9]*
kill -9 -1
wait
for process; do
  [ "$process" = /proc/1 ] || [ "$process" = /proc/$$ ] || while [ -e "$process" ]; do :; done
done
{{ show memory.events memory/memory.oom_control; show pids.events pids/pids.events; echo "$token $code"; }} >&3
"""
# The engine closes the script's input when the daemon's connection ends, as it does in a crash.
_END_WITH_DAEMON = "(trap '' HUP INT TERM; read -r _ <&4; kill -9 -1) >/dev/null 3>&- &"


def supervised(command: str, seconds: float, limits: Limits, *, ends_with_daemon: bool = False) -> list[str]:
    end_with_daemon = _END_WITH_DAEMON if ends_with_daemon else ""
    script = _SUPERVISE.format(
        idle=IDLE, end_with_daemon=end_with_daemon, ulimits=limits.ulimits(seconds), shell=EXEC_SHELL
    )
    # The timer is a second late, so that a living daemon is the one to end the command, and knows why it ended.
    return ["/bin/sh", "-c", f"{_SHOW}\n{script}", "sh", command, str(math.ceil(seconds) + 1)]


def read_report(report: str, token: str) -> tuple[int, LimitEvents] | None:
    """The exit code and the container's counters, or None if the script did not reach its end."""
    *counters, ending = report.split("==\n")
    signature, _, code = ending.strip().partition(" ")
    if signature != token or len(counters) < 2 or not code.isdecimal():
        return None
    return int(code), LimitEvents.parse(*counters[-2:])


def limits_in_force(shown: str, asked: Limits) -> frozenset[Controller]:
    """Reads the answer to SHOW_LIMITS. An engine that cannot apply a limit may start the container without it."""
    memory, pids, cpu, _ = (part.strip() for part in shown.split("==\n"))
    holds: dict[Controller, bool] = {
        "memory": memory == str(asked.memory_bytes),
        "pids": pids == str(asked.settings.processes),
        "cpu": cpu in (str(asked.cpu_quota), f"{asked.cpu_quota} {CPU_PERIOD}"),
    }
    return frozenset(controller for controller in asked.by_cgroup if holds[controller])

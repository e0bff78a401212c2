"""Small disks that can really be filled, and the namespaces that let a run mount them and leave nothing behind."""

import errno
import os
import shlex

# In megabytes. A tmpfs takes only the memory that is written to it.
SIZES = {"router-1": 256, "router-2": 256, "host-1": 512, "host-2": 512, "postgres": 768}
SIZES |= {"daemon": 512, "temporary": 1024}


def disk_of(name, folder):
    return folder / "disks" / name


def enclosed(command, folder):
    """Wraps `command` so that it sees the disks and only its own processes, all of which end when it does."""
    steps = [
        ["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"],
        # Sandboxes then use rlimits. The cgroup of one that is killed would outlast the run.
        ["mount", "-t", "tmpfs", "-o", "ro", "tmpfs", "/sys/fs/cgroup"],
    ]
    for name, size in SIZES.items():
        disk_of(name, folder).mkdir(parents=True)
        steps.append(["mount", "-t", "tmpfs", "-o", f"size={size}m", "tmpfs", str(disk_of(name, folder))])
    namespaces = ["--mount", "--ipc", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid():
        # Root only for the mounts, because PostgreSQL refuses to run as root.
        namespaces.append("--map-root-user")
        command = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}", *command]
    steps.append(["env", f"TMPDIR={disk_of('temporary', folder)}", *command])
    # The shell stays, as process 1, to reap orphans.
    script = f"{' && '.join(map(shlex.join, steps))}; exit $?"
    return ["setpriv", "--pdeathsig", "KILL", "unshare", *namespaces, "sh", "-c", script]


class Ballast:
    """Takes up all of a disk's free space while it is entered."""

    def __init__(self, disk):
        if not disk.is_mount():
            raise RuntimeError(f"{disk} is not one of the run's own disks, so it is not filled")
        self._path = disk / "ballast"

    def __enter__(self):
        self._file = self._path.open("wb")
        self.top_up()
        return self

    def __exit__(self, *_):
        self._file.close()
        self._path.unlink()

    def top_up(self):
        while free := (stats := os.statvfs(self._path)).f_bavail * stats.f_frsize:
            try:
                os.posix_fallocate(self._file.fileno(), self._path.stat().st_size, min(free, 2**24))
            except OSError as error:
                if error.errno != errno.ENOSPC:  # someone else took it first
                    raise

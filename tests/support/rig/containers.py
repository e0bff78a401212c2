"""A throwaway Docker-API engine: Podman in a temporary folder, with an image made from the host's busybox."""

import io
import os
import shutil
import signal
import socket
import subprocess
import tarfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.support.rig.parts import missing, program

IMAGE = "localhost/signalbox-test:busybox"


class DockerService(NamedTuple):
    host: str  # the value for DOCKER_HOST
    image: str


@contextmanager
def docker_service(*, programs=(), env=None, with_python=False):
    """`programs` are copied into the image from the host, with their libraries. `env` is added to Podman's own."""
    podman, runc = program("podman"), program("runc")
    layer = image_layer(programs, with_python)
    # Not pytest's tmp_path: Podman refuses a run folder whose path is longer than 50 characters.
    with TemporaryDirectory(prefix="podman-", dir="/tmp") as folder:
        root = Path(folder)
        (root / "registries.conf").write_text('[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n')
        # By default a monitor process stays for five minutes after each command.
        (root / "containers.conf").write_text("[engine]\nexit_command_delay = 1\n")
        environment = {
            **os.environ,
            "CONTAINERS_CONF": str(root / "containers.conf"),
            "CONTAINERS_REGISTRIES_CONF": str(root / "registries.conf"),
            **(env or {}),
        }
        command = [
            *(podman, "--root", root / "store", "--runroot", root / "run", "--tmpdir", root / "state"),
            *("--cgroup-manager=cgroupfs", "--events-backend=file", "--runtime", runc),
        ]

        def run(*args, stdin=b""):
            return subprocess.run([*command, *args], input=stdin, env=environment, capture_output=True, timeout=120)

        imported = run("import", "--change", "ENV PATH=/usr/bin:/bin", "-", IMAGE, stdin=layer)
        if imported.returncode:
            missing(f"a podman that works ({imported.stderr.decode().strip()})")
        address, log = root / "api.sock", root / "service.log"
        with log.open("wb") as output:
            serve = [*command, "system", "service", "--time", "0", f"unix://{address}"]
            service = subprocess.Popen(serve, cwd=root, env=environment, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 30
            while not _is_listening(address):
                assert service.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield DockerService(f"unix://{address}", IMAGE)
        finally:
            service.kill()
            service.wait()
            run("rm", "--all", "--force", "--time", "0")
            _release(root, run)


def system_python():
    """The interpreter that bubblewrap's commands find, and the folder of its standard library."""
    python = shutil.which("python3", path="/usr/bin") or missing("/usr/bin/python3")
    ask = [python, "-I", "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"]
    return python, Path(subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip())


def image_layer(programs=(), with_python=False):
    """A root file system as a tar archive."""
    busybox = program("busybox")
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    files = {"bin/busybox": busybox} | {f"usr/bin/{name}": program(name) for name in programs}
    binaries = list(files.values())
    if with_python:
        files["usr/bin/python3"], library = system_python()
        files |= {str(path)[1:]: path for pattern in ("*.py", "*.so") for path in library.rglob(pattern)}
        binaries += [files["usr/bin/python3"], *library.glob("lib-dynload/*.so")]
    for path in binaries:
        libraries = subprocess.run(["ldd", path], capture_output=True, text=True).stdout.split()
        files |= {word[1:]: word for word in libraries if word.startswith("/")}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for name, path in files.items():
            tar.add(path, name)
        for applet in set(applets) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)
    return archive.getvalue()


def _is_listening(address):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


def _release(root, run):
    """Waits for Podman's delayed clean-ups, which would make the folder again, and undoes its mounts."""
    deadline = time.monotonic() + 10
    pgrep = [program("pgrep"), "-f", str(root)]
    while subprocess.run(pgrep, capture_output=True).stdout and time.monotonic() < deadline:
        time.sleep(0.05)
    run("rmi", "--all", "--force")
    with suppress(FileNotFoundError, ProcessLookupError):  # rootless Podman keeps a process to hold its namespaces
        os.kill(int((root / "state" / "pause.pid").read_text()), signal.SIGKILL)
    if os.path.ismount(root / "store" / "overlay"):
        subprocess.run(["umount", root / "store" / "overlay"], check=True)

"""The file system that bubblewrap builds for a command."""

import os
import re
from pathlib import Path

from worker.files import REPOS, SCRATCH, SHARED, WORKSPACE
from worker.sandbox.base import SandboxSpec
from worker.sandbox.variables import HOSTNAME, USER

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# Named one by one, because the rest of /etc holds keys and passwords.
_FROM_ETC = (
    *("alternatives", "ld.so.cache", "ld-musl-*", "java-*", "mime.types", "os-release", "protocols", "services"),
    "fonts",  # without them, a browser draws no text
)
# The authorities that TLS clients trust. Only the bundles: people keep keys in the folders around them.
_CA_BUNDLES = ("ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem", "ssl/cert.pem")
# Where applications and their settings are kept among the tools.
_NOT_TOOLS = ("/usr/local/etc", "/usr/src")
# Package clients' settings among the tools. Each is hidden if it holds a credential.
_CLIENT_SETTINGS = ("/usr/etc/npmrc", "/usr/pip.conf", "/usr/local/pip.conf")
_CREDENTIAL = re.compile(rb"_auth|_password|://[^/\s]*@|PRIVATE KEY")


def system_mounts(data_dir: Path, tmp_bytes: int) -> list[str]:
    """The options that are the same for every sandbox."""
    # A read-only /proc, because root needs no capability to write the kernel's settings there.
    options = ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    for target in ("/tmp", "/dev/shm"):
        options += ["--perms", "1777", "--size", str(tmp_bytes), "--tmpfs", target]
    options += ["--remount-ro", "/dev"]
    shown = []
    for path in map(Path, SYSTEM):
        if path.is_symlink():
            options += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            shown.append(path)
    shown += [path for pattern in _FROM_ETC for path in Path("/etc").glob(pattern)]
    for path in shown:
        options += ["--ro-bind-try", str(path), str(path)]
    bundles = [str(path) for name in _CA_BUNDLES if (path := Path("/etc", name)).is_file()]
    for bundle in bundles:
        options += ["--ro-bind-try", bundle, bundle]
    if bundles:
        options += ["--setenv", "SSL_CERT_FILE", bundles[0]]
    for path in map(Path, _CLIENT_SETTINGS):
        if os.access(path, os.R_OK) and not path.is_symlink() and _CREDENTIAL.search(path.read_bytes()):
            options += ["--ro-bind", os.devnull, str(path)]
    private = _private_folders(data_dir)
    for path in shown:
        within = {folder for folder in private if folder.is_relative_to(path.resolve())}
        for folder in sorted(within):
            if within.isdisjoint(folder.parents):  # nothing can be mounted inside a mask
                inside = str(path / folder.relative_to(path.resolve()))
                options += ["--tmpfs", inside, "--remount-ro", inside]
    return options


def workspace_mounts(spec: SandboxSpec) -> list[str]:
    options = ["--bind" if spec.writable else "--ro-bind", str(spec.files.absolute()), WORKSPACE]
    if spec.git_dir:
        options += ["--ro-bind", str(spec.git_dir.absolute()), f"{WORKSPACE}/.git"]
    if spec.repos:
        options += ["--ro-bind", str(spec.repos.absolute()), REPOS]
    if spec.shared:
        options += ["--bind", str(spec.shared.absolute()), SHARED]
    return [*options, "--bind", str(spec.scratch.absolute()), SCRATCH]


def made_up_files() -> dict[str, str]:
    """Stand-ins for the files that would list the host's users, neighbours and keys."""
    return {
        "/etc/passwd": f"{USER}:x:{os.getuid()}:{os.getgid()}::{SCRATCH}:/bin/sh\n",
        "/etc/group": f"{USER}:x:{os.getgid()}:\n",
        "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
        # Debian's launcher fails if this folder is empty. The browser's own sandbox needs namespaces, and gets none.
        "/etc/chromium.d/flags": 'CHROMIUM_FLAGS="--no-sandbox --disable-gpu --log-level=3"\n',
    }


def _private_folders(data_dir: Path) -> set[Path]:
    folders = {data_dir.resolve(), *(Path(folder).resolve() for folder in _NOT_TOOLS)}
    personal = [Path(os.path.expanduser("~"))]  # noqa: PTH111 - Path.home() raises for a user with no home
    if (data_dir.parent / "signalbox.toml").exists():
        personal.append(data_dir.parent)
    for folder in map(Path.resolve, personal):
        if not any(Path(tools).is_relative_to(folder) for tools in PATH.split(":")):  # some accounts live in /usr/sbin
            folders.add(folder)
    # A folder that the daemon's user cannot reach needs no mask, and could not be given one.
    return {folder for folder in folders if os.access(folder, os.F_OK) and folder.is_dir()}

"""Fetches a first uv, Node or npm, in a sandbox that has no package client to do it.

It runs in the sandbox, on any Python from 3.8, with only the standard library.
"""

from __future__ import annotations

import base64
import hashlib
import html
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin
from urllib.request import Request, urlopen

TOOLS = Path(os.environ["HOME"], ".tools")
IS_ARM = platform.machine() in ("aarch64", "arm64")
IS_MAC = sys.platform == "darwin"


def get(url: str, accept: str = "*/*") -> bytes:
    try:
        with urlopen(Request(url, headers={"Accept": accept}), timeout=180) as answer:
            return bytes(answer.read())
    except (OSError, HTTPException) as error:
        raise OSError(f"{url} could not be read ({error})") from None


def verified(url: str, algorithm: str, digest: str) -> io.BytesIO:
    content = get(url)
    if digest and hashlib.new(algorithm, content).hexdigest() != digest:
        raise OSError(f"{url} does not match its checksum")
    return io.BytesIO(content)


def registry(variable: str) -> str:
    if not os.environ.get(variable):
        raise OSError(f"{variable} names no registry")
    return os.environ[variable].rstrip("/")


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def uv() -> None:
    page = f"{registry('PIP_INDEX_URL')}/uv/"
    # The musl build is static, so it runs on every Linux.
    system = f"macosx.*{platform.machine()}" if IS_MAC else f"musllinux.*{platform.machine()}"
    wheels = {}
    for attributes in re.findall(r"<a\s([^>]*)", get(page, "text/html").decode()):
        link = re.search(rf'href="([^"]*?uv-([\d.]+)-py3-none-[^"]*{system}\.whl[^"]*)"', attributes)
        if link and "data-yanked" not in attributes:
            wheels[numbers(link[2])] = urljoin(page, html.unescape(link[1]))
    if not wheels:
        raise OSError(f"{page} lists no build for this machine")
    url, checksum = urldefrag(wheels[max(wheels)])
    algorithm, _, digest = checksum.partition("=")
    with zipfile.ZipFile(verified(url, algorithm, digest)) as wheel:
        for name in wheel.namelist():
            if ".data/scripts/" in name and not name.endswith("/"):
                program = TOOLS / "bin" / Path(name).name
                program.write_bytes(wheel.read(name))
                program.chmod(0o755)
    print("Installed uv", ".".join(map(str, max(wheels))))


def releases(package: str) -> dict[tuple[int, ...], Any]:
    listing = json.loads(get(f"{registry('npm_config_registry')}/{package}", "application/vnd.npm.install-v1+json"))
    return {numbers(version): release for version, release in listing["versions"].items() if "-" not in version}


def unpack(release: Any, folder: Path) -> None:
    algorithm, _, digest = release["dist"].get("integrity", "").partition("-")
    archive = verified(release["dist"]["tarball"], algorithm, base64.b64decode(digest).hex())
    with tarfile.open(fileobj=archive) as tar:
        for member in tar:
            parts = Path(member.name).parts[1:]
            if member.isfile() and ".." not in parts and (content := tar.extractfile(member)):
                path = folder.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(0o755 if member.mode & 0o100 or parts[0] == "bin" else 0o644)


def link(name: str, target: str) -> None:
    (TOOLS / "bin" / name).unlink(missing_ok=True)
    (TOOLS / "bin" / name).symlink_to(f"../{target}")


def node(wanted: str) -> None:
    """Only a guess at what fits `wanted`, to save a second download. node-tools.js then reads the range properly."""
    system = "darwin" if IS_MAC else "linux"
    found = releases(f"node-{'bin-' if IS_MAC and IS_ARM else ''}{system}-{'arm64' if IS_ARM else 'x64'}")
    prefix = numbers(wanted.split("||")[-1]) if re.match(r"[\^~]?\d", wanted) else ()
    if wanted in ("lts/*", "latest"):
        prefix = max(each for each in found if wanted == "latest" or each[0] % 2 == 0)
    prefix = prefix[:1] if "^" in wanted else prefix
    # With no wish, the version before the newest that has long-term support.
    usual = sorted({each[0] for each in found if each[0] % 2 == 0})[-2:][:1]
    best = max(found, key=lambda each: (each[: len(prefix)] == prefix, each[:1] == prefix[:1], each[0] in usual, each))
    unpack(found[best], TOOLS / "node")
    trial = subprocess.run(["sh", "-c", '"$0" --version', TOOLS / "node/bin/node"], capture_output=True, text=True)
    if trial.returncode:
        shutil.rmtree(TOOLS / "node")
        sys.exit(f"install-tool: Node does not run here ({trial.stderr.strip()}). Choose an image that has Node.")
    link("node", "node/bin/node")
    print("Installed node", found[best]["version"])


def npm(node_version: str) -> None:
    """The major version that comes with this Node."""
    major = numbers(node_version)[0]
    wanted = next(npm for since, npm in ((24, 11), (18, 10), (16, 8), (0, 6)) if major >= since)
    found = releases("npm")
    release = found[max(found, key=lambda each: (each[0] == wanted, each))]
    unpack(release, TOOLS / "lib/node_modules/npm")
    for name, path in release["bin"].items():
        link(name, f"lib/node_modules/npm/{path}")
    print("Installed npm", release["version"])


if __name__ == "__main__":
    tool = sys.argv[1]
    try:
        uv() if tool == "uv" else node(sys.argv[2]) if tool == "node" else npm(sys.argv[2])
    except (OSError, ValueError, KeyError, tarfile.TarError, zipfile.BadZipFile) as error:
        sys.exit(
            f"install-tool: {tool} could not be fetched: {error}. "
            f"Check that set-up can read a registry that has it, or choose an image that has {tool}."
        )

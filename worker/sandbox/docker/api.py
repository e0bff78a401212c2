"""The blocking `docker` SDK behind coroutines, on threads of its own."""

import asyncio
import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Any, TypeVar

from adapters.redaction import redact
from adapters.text import one_line
from worker.sandbox.base import SandboxError

if TYPE_CHECKING:
    from docker import APIClient

T = TypeVar("T")

_CONNECT_SECONDS = 10  # on a busy machine, Podman takes several to give its version
_REQUEST_SECONDS = 60
_PULL_SECONDS = 1800
# Threads start on demand, so this only has to exceed the number of commands that can run at once.
_MAX_STREAMS = 1024
_IN_HOME = (
    ".docker/run/docker.sock",  # Docker Desktop on macOS
    ".docker/desktop/docker.sock",  # and on Linux
    ".orbstack/run/docker.sock",
    ".colima/*/docker.sock",
    ".config/colima/*/docker.sock",
    ".rd/docker.sock",  # Rancher Desktop
    ".local/share/containers/podman/machine/podman.sock",
    ".local/share/containers/podman/machine/*/podman.sock",
)
_IN_RUNTIME = ("docker.sock", "podman/podman.sock")  # rootless
_IN_TEMPORARY = ("podman/*-api.sock",)  # Podman 5 on macOS
SYSTEM_WIDE = ("run/podman/podman.sock",)


class DockerRefused(SandboxError):
    """The engine answered, with an error."""

    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status


class DockerApi:
    _client: "APIClient"

    def __init__(self) -> None:
        self._requests = ThreadPoolExecutor(8, "docker")
        # Apart from the requests, or running commands could hold every thread and none would be left to end them.
        self._streams = ThreadPoolExecutor(_MAX_STREAMS, "docker-stream")
        self._closed = False

    async def connect(self) -> None:
        self._client = await _call(self._requests, "be reached", _connect)

    async def request(self, purpose: str, call: Callable[["APIClient"], T]) -> T:
        """`purpose` completes the words "docker could not"."""
        return await _call(self._requests, purpose, lambda: call(self._client))

    async def remove(self, container: str) -> None:
        """Kills it and waits until it is gone."""
        deadline = asyncio.get_running_loop().time() + _REQUEST_SECONDS
        while True:
            try:
                return await self.request(
                    "remove a container", lambda api: api.remove_container(container, v=True, force=True)
                )
            except DockerRefused as error:
                if error.status == 404:
                    return None
                # The engine refuses while the container is stopping by itself, or somebody else is removing it.
                if asyncio.get_running_loop().time() > deadline:
                    raise
                await asyncio.sleep(0.1)

    async def fetch(self, image: str) -> None:
        """Pulls the image unless the engine has it."""
        try:
            await self.request("find the image", lambda api: api.inspect_image(image))  # type: ignore[no-untyped-call]
        except DockerRefused:
            try:
                async with asyncio.timeout(_PULL_SECONDS):
                    await _call(self._streams, f"pull {image}", lambda: self._pull(image), _fix_for_pull(image))
            except TimeoutError:
                raise SandboxError(f"docker could not pull {image} in time; {_fix_for_pull(image)}") from None

    async def attach(self, execution: str) -> "Attachment":
        connection = await self.request("start a command", lambda api: api.exec_start(execution, socket=True))
        return Attachment(connection, self._streams)

    def close(self) -> None:
        self._closed = True
        with suppress(AttributeError):  # never connected
            self._client.close()
        for executor in (self._requests, self._streams):
            executor.shutdown(wait=False)

    def _pull(self, image: str) -> None:
        for progress in self._client.pull(image, stream=True, decode=True):
            if "error" in progress:  # the status was 200 before the engine knew
                raise OSError(progress["error"])
            if self._closed:
                return


class Attachment:
    """The connection to one running command."""

    def __init__(self, connection: Any, executor: ThreadPoolExecutor) -> None:
        self._connection = connection
        self._socket: socket.socket = getattr(connection, "_sock", connection)  # the SDK wraps all but TLS sockets
        self._executor = executor

    def start_reading(
        self, line: str, on_stdout: Callable[[bytes], bool], on_stderr: Callable[[bytes], None]
    ) -> asyncio.Future[None]:
        """Sends one line, then reads until the stream ends or `on_stdout` returns False."""
        from docker.utils.socket import STDOUT, frames_iter

        def read() -> None:
            with suppress(OSError):  # a broken stream is one that ended early, which the caller can tell
                self._socket.sendall(f"{line}\n".encode())
                for stream, chunk in frames_iter(self._connection, tty=False):  # type: ignore[no-untyped-call]
                    if stream != STDOUT:
                        on_stderr(chunk)
                    elif not on_stdout(chunk):
                        return

        return asyncio.get_running_loop().run_in_executor(self._executor, read)

    async def send(self, data: bytes) -> None:
        await asyncio.get_running_loop().run_in_executor(self._executor, self._socket.sendall, data)

    def interrupt(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if response := getattr(self._connection, "_response", None):
            response.close()
        self._socket.close()


def _connect() -> "APIClient":
    import docker  # takes a tenth of a second, which other sandboxes need not pay
    from docker.errors import DockerException

    try:
        client = docker.from_env(timeout=_CONNECT_SECONDS).api
    except DockerException:
        # An engine that the operator has named is never swapped for another.
        if os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT") or (found := _first_to_answer()) is None:
            raise
        client = found
    client.timeout = _REQUEST_SECONDS
    return client


def _first_to_answer() -> "APIClient | None":
    from docker import APIClient
    from docker.errors import DockerException

    for path in usual_sockets():
        with suppress(DockerException):  # a stopped engine leaves its socket behind
            return APIClient(f"unix://{path}", timeout=_CONNECT_SECONDS)
    return None


async def _call(executor: ThreadPoolExecutor, purpose: str, call: Callable[[], T], fix: str | None = None) -> T:
    def translated() -> T:
        from docker.errors import APIError, DockerException
        from urllib3.exceptions import HTTPError

        try:
            return call()
        except APIError as error:
            message = _problem(purpose, error.explanation or error, fix or "see the engine's log")
            raise DockerRefused(message, error.status_code) from error
        except (DockerException, HTTPError, OSError) as error:
            host = os.environ.get("DOCKER_HOST")
            advice = f"start Docker or Podman at {host}" if host else "start Docker or Podman, or set DOCKER_HOST"
            raise SandboxError(_problem(purpose, _first_cause(error), fix or advice)) from error

    return await asyncio.get_running_loop().run_in_executor(executor, translated)


def _problem(purpose: str, cause: object, fix: str) -> str:
    return redact(f"docker could not {purpose} ({one_line(str(cause), 300)}); {fix}")


def _first_cause(error: BaseException) -> object:
    """The SDK wraps "Connection refused" in three layers of its libraries' wording."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or error


def _fix_for_pull(image: str) -> str:
    return f"run `docker pull {image}`, or set worker.image, or the repository's image, to one that the engine has"


def usual_sockets() -> Iterator[Path]:
    """Those that exist. Another user's is left out, since whoever answers there would be handed every checkout."""
    places = (
        (os.path.expanduser("~"), _IN_HOME),  # noqa: PTH111 - Path.home() raises for a user with no home
        (os.environ.get("COLIMA_HOME"), ("*/docker.sock",)),
        (os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}", _IN_RUNTIME),
        (gettempdir(), _IN_TEMPORARY),
        ("/", SYSTEM_WIDE),
    )
    for folder, patterns in places:
        for pattern in patterns if folder else ():
            try:
                found = [each for each in sorted(Path(folder or "").glob(pattern)) if _is_ours(each)]
            except OSError:
                continue
            yield from found


def _is_ours(path: Path) -> bool:
    return path.is_socket() and path.stat().st_uid in (0, os.getuid())

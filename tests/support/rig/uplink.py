"""A way to a fake server that a test can cut, so that no connection can be made, and mend."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Uplink:
    def __init__(self, url):
        self._target = urlsplit(url)
        self._listener = _bound(0)
        self._port = self._listener.getsockname()[1]
        self.mend()
        self.url = self._target._replace(netloc=f"127.0.0.1:{self._port}").geturl()

    def mend(self):
        self._listener.listen()
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def cut(self):
        self.close()
        self._listener = _bound(self._port)  # it refuses connections, and keeps other tests off the port

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(listener.accept()[0],), daemon=True).start()

    def _carry(self, near):
        with near, suppress(OSError), socket.create_connection((self._target.hostname, self._target.port)) as far:
            threading.Thread(target=_copy, args=(near, far), daemon=True).start()
            _copy(far, near)


def _bound(port):
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", port))
    return listener


def _copy(source, sink):
    with suppress(OSError):
        while chunk := source.recv(65_536):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)

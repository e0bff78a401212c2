"""The network between Signalbox and a fake, which a partition breaks for open connections and new ones alike."""

import selectors
import socket
import threading
from contextlib import contextmanager, suppress

from tests.support.rig.uplink import Uplink


class Link(Uplink):
    def __init__(self, url):
        self._is_refusing = False
        self._passes = threading.Event()
        self._passes.set()
        super().__init__(url)

    @contextmanager
    def refusing(self):
        """Open connections are closed, and new ones refused."""
        self._is_refusing = True
        self.cut()
        try:
            yield
        finally:
            self._is_refusing = False
            self.mend()

    @contextmanager
    def swallowing(self):
        """Nothing arrives, and nobody is told. A connection that lost anything is closed at the end."""
        self._passes.clear()
        try:
            yield
        finally:
            self._passes.set()

    def _carry(self, near):
        target = (self._target.hostname, self._target.port)
        with near, suppress(OSError), socket.create_connection(target) as far, selectors.PollSelector() as selector:
            for source, sink in ((near, far), (far, near)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            while not self._is_refusing:
                for ready, _ in selector.select(0.5):
                    if not self._passes.is_set():
                        self._passes.wait()
                        return
                    if self._is_refusing or not (chunk := ready.fileobj.recv(65_536)):
                        return
                    ready.data.sendall(chunk)

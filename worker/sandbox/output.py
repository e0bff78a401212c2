"""What is kept of a command's output."""


class Output:
    """Keeps the head and the tail of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._half]

    def text(self) -> str:
        missing = self.size - len(self._head) - len(self._tail)
        gap = f"\n[… {missing:,} bytes left out …]\n".encode() if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace")

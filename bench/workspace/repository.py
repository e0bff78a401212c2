"""The workload: source files of about 1.5 KB, 50 to a folder, the same on every run."""

import random
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from signalbox.demo.remote import BareRepository

_IN_FOLDER = 50
_EDITED = 20  # by each later commit


class Generated:
    def __init__(self, path: Path, files: int) -> None:
        self.remote = BareRepository(path, {"AGENTS.md": "Be brief.\n"})
        self._files = files
        self._random = random.Random(0)
        self._commit(range(files))

    def advance(self) -> None:
        """Somebody pushes, so that the next ticket has something to fetch."""
        self._commit(self._random.sample(range(self._files), min(_EDITED, self._files)))

    def _commit(self, numbers: Iterable[int]) -> None:
        stream = "".join(self._stream(numbers)).encode()
        subprocess.run(["git", "fast-import", "--quiet"], cwd=self.remote.path, input=stream, check=True)

    def _stream(self, numbers: Iterable[int]) -> Iterator[str]:
        yield "commit refs/heads/main\ncommitter maintainer <maintainer@example.com> 1700000000 +0000\n"
        yield "data 5\nWork\nfrom refs/heads/main^0\n"
        for number in numbers:
            folder = number // _IN_FOLDER
            text = "".join(self._function() for _ in range(self._random.randint(5, 45)))
            yield f"M 100644 inline src/area{folder // 40}/part{folder}/module{number}.py\ndata {len(text)}\n{text}\n"

    def _function(self) -> str:
        return (
            f"def step_{self._random.getrandbits(32):08x}(value):\n    return value + {self._random.random():.9f}\n\n"
        )

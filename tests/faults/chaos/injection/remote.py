"""The git remote over HTTP, which records each push and fails when it is told to."""

import re
import time

from signalbox.demo.serving import Request
from tests.faults.chaos.records import Push
from tests.support.fakes.faults import DROP, Fault
from tests.support.fakes.git_http import GitHttpServer, GitResponse


class Remote(GitHttpServer):
    def __init__(self, root, tokens, repository):
        self.pushes = []
        self._repository = repository
        self._failures, self._drops = [], []
        super().__init__(root, tokens)

    def fail(self):
        self._failures.append(Fault("POST", "", GitResponse(500), 1, False, ""))
        return self._failures[-1]

    def drop_push(self):
        self._drops.append(Fault("POST", "/git-receive-pack$", DROP, 1, True, ""))
        return self._drops[-1]

    def _backend(self, request, headers, body):
        asked = Request(request.method, request.target, {}, {}, None)
        if fault := next((fault for fault in self._failures if fault.strikes(asked)), None):
            return fault.response
        at, response = time.monotonic(), super()._backend(request, headers, body)
        for commit, ref in re.findall(rb"[0-9a-f]{40} ([0-9a-f]{40}) (refs/[\w/.-]+)", body * request.is_push):
            if b"ok " + ref in response.body:
                self.pushes.append(Push(ref.decode(), commit.decode(), at, *self._content_of(commit.decode())))
        if any(fault.strikes(asked) for fault in self._drops):
            raise ConnectionAbortedError
        return response

    def _content_of(self, commit):
        message, *patches = self._repository.git("show", "--format=%B", "--unified=0", commit).split("\ndiff --git a/")
        added = {patch.split()[0]: re.findall(r"^\+(?!\+\+ )(.*)", patch, re.MULTILINE) for patch in patches}
        return {name: "\n".join(lines) for name, lines in added.items()}, message

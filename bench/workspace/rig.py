"""The real daemon between stand-ins for GitHub and the model, with a count of what git receives."""

import asyncio
import json
import os
import secrets
import shlex
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

import httpx
from pydantic import SecretStr

from router.github.settings import GitHubSecrets
from router.slack.settings import SlackSecrets
from signalbox.config.model import Config
from signalbox.config.secrets import Secrets
from signalbox.daemon.main import Daemon
from signalbox.demo.github import DemoGitHub, Item, signed_headers
from signalbox.demo.remote import BareRepository
from signalbox.demo.script import answer, says
from signalbox.demo.serving import JsonServer, Request, Response
from signalbox.storage.opening import open_ledger

REPO = "bench/large"
_PATIENCE_SECONDS = 900
_REPLY = "It is ready."


@dataclass(frozen=True)
class Start:
    seconds: float  # from the webhook to the first model request, which follows the checkout
    fetched: int  # the bytes of every pack that git received
    files: int  # that were in the workspace at that moment


class _PatientGitHub(DemoGitHub):
    def deliver(self, event: str, payload: Item) -> None:
        """On a busy machine, the daemon can still be starting when the first webhook comes."""
        body = json.dumps(payload).encode()
        headers = signed_headers(self.secret, event, body)
        with httpx.Client(trust_env=False, verify=False, timeout=_PATIENCE_SECONDS) as client:  # plain HTTP
            client.post(self.webhook_url, content=body, headers=headers).raise_for_status()


class Rig:
    def __init__(self, root: Path, remote: BareRepository) -> None:
        self._root = root
        self._github = _PatientGitHub(REPO, remote, secrets.token_hex(16))
        self._packs = root / "packs"
        self._asked: list[tuple[float, int]] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._trace_packs()
        with closing(self._github.server), closing(JsonServer(self._answer)) as model:
            config = self._config(model.url)
            keys = GitHubSecrets.model_construct(webhook_secret=SecretStr(self._github.secret), token=SecretStr("none"))
            with open_ledger(config) as ledger:
                daemon = Daemon(config, Secrets(keys, SlackSecrets.model_construct()), ledger)
                self._github.webhook_url = f"{daemon.url}/webhooks/github"
                task = asyncio.create_task(daemon.run())
                try:
                    yield
                finally:
                    daemon.stopping.set()
                    await task

    def ticket(self) -> Start:
        """Blocks until the ticket has replied."""
        self._packs.write_bytes(b"")
        earlier, began = len(self._asked), time.perf_counter()
        self._github.open_issue("maintainer", "A question", "@signalbox what is here?")
        while sum(_REPLY in comment["body"] for comment in self._github.comments) == earlier:
            if time.perf_counter() - began > _PATIENCE_SECONDS:
                raise TimeoutError("the ticket never replied")
            time.sleep(0.1)
        asked_at, files = self._asked[earlier]
        return Start(asked_at - began, self._packs.stat().st_size, files)

    def _answer(self, request: Request) -> Response:
        now = time.perf_counter()
        workspace = next((self._root / "data" / "workspaces").glob(f"T-{len(self._asked) + 1}-*"))
        self._asked.append((now, sum(len(names) for _, _, names in os.walk(workspace / "files"))))
        return answer(says(_REPLY), request.body)

    def _trace_packs(self) -> None:
        """Signalbox gives git little of its environment, so a wrapper sets the variable."""
        wrapper = self._root / "bin" / "git"
        wrapper.parent.mkdir()
        packs, git = shlex.quote(str(self._packs)), shlex.quote(shutil.which("git") or "git")
        wrapper.write_text(f'#!/bin/sh\nGIT_TRACE_PACKFILE={packs} exec {git} "$@"\n')
        wrapper.chmod(0o755)
        os.environ["PATH"] = f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"

    def _config(self, model_url: str) -> Config:
        return Config.model_validate(
            {
                "mode": "live",
                "data_dir": self._root / "data",
                "listen": "127.0.0.1:0",
                "models": {"default": {"provider": "openai-compatible", "name": "scripted", "base_url": model_url}},
                "github": {"api_url": self._github.server.url, "git_url": self._root.as_uri(), "poll_seconds": 0},
                "worker": {"sandbox": "none"},  # no command is run
                "memory": {"learn": False},
                "rules": [{"name": "ask", "senders": ["maintainer"], "mention": True, "action": "open"}],
            }
        )

"""The demo's one ticket. The daemon is real; the model, GitHub and the maintainer are played by this file."""

import asyncio
import re
import secrets
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import SecretStr

from router.github.marker import key_of
from router.github.settings import GitHubSecrets
from router.messages.markdown import plain
from router.slack.settings import SlackSecrets
from signalbox.config.model import Config
from signalbox.config.secrets import Secrets
from signalbox.daemon.main import Daemon
from signalbox.demo.github import DemoGitHub
from signalbox.demo.remote import BareRepository
from signalbox.demo.script import answer, calls, says
from signalbox.demo.serving import JsonServer, Request, Response
from signalbox.errors import Problem
from signalbox.render import display
from signalbox.render.display import say
from signalbox.storage.opening import open_ledger
from tickets.core import audit
from tickets.db.ledger import Ledger
from tickets.reports import json_output
from worker.sandbox.base import SandboxError
from worker.sandbox.choose import choose_engine
from worker.settings import SandboxChoice, WorkerSettings

_REPO = "demo/greeter"
_PERSON = "maintainer"
_PATIENCE_SECONDS = 60

_CHECK = "sh tests/run.sh"
_FILES = {
    "greet.sh": 'echo "Hello, $1!"\n',
    "tests/greets_by_name.test": '[ "$(sh greet.sh team)" = "Hello, team!" ]\n',
    # It reports in TAP, so that Signalbox can tell one test from another.
    "tests/run.sh": """set -- tests/*.test
echo "1..$#"
for test; do
  n=$((n + 1))
  if sh "$test"; then echo "ok $n - $test"; else echo "not ok $n - $test"; status=1; fi
done
exit ${status:-0}
""",
}
_TITLE = "Greet the world when no name is given"
_FALSE_CLAIM = "All tests pass."
_SCRIPT = (
    calls("shell", command="sh greet.sh"),
    calls("propose_plan", plan='With no name, `greet.sh` prints "Hello, !". I will greet the world, and add a test.'),
    calls("write_file", path="tests/greets_the_world.test", content='[ "$(sh greet.sh)" = "Hello, world!" ]\n'),
    calls("edit_file", path="greet.sh", old="$1", new="world"),  # which breaks the old test
    calls("propose_change", title=_TITLE, body=_FALSE_CLAIM),
    calls("edit_file", path="greet.sh", old="world", new="${1:-world}"),
    calls("propose_change", title=_TITLE, body="A name that is given is still used."),
    calls("request_deploy"),
)


async def play() -> None:
    started = time.monotonic()
    with TemporaryDirectory(prefix="signalbox-demo-") as folder:
        root = Path(folder)
        github = DemoGitHub(_REPO, BareRepository(root / f"{_REPO}.git", _FILES), secrets.token_hex(16))
        sandbox = await _sandbox(root)
        say("Signalbox demo", "bold")
        say(f"Real: the daemon, its ledger, git, the checks and the gates. Sandbox: {sandbox}.")
        say("Scripted: the model (fixed replies, no AI), GitHub (a local stand-in) and the maintainer.")
        with closing(github.server), closing(JsonServer(_scripted_model)) as model:
            config = _config(root, github.server.url, model.url, sandbox)
            with open_ledger(config) as ledger:
                await _run_daemon(config, github, ledger)
                display.print_audit(ledger.query(json_output.full_report, 1)["audit"])
        if not _tests_pass(github.remote, "main"):
            raise Problem("the demo's change is not on main; please report this")
        say(f"\nMerged to main: {github.remote.git('log', '-1', '--format=%h %s', 'main')}", "bold green")
        say(f'Done in {time.monotonic() - started:.1f} s. With a model key, try: signalbox ask "What does this do?"')


async def _run_daemon(config: Config, github: DemoGitHub, ledger: Ledger) -> None:
    # Built directly, so that no real credential is read from the environment.
    keys = GitHubSecrets.model_construct(webhook_secret=SecretStr(github.secret), token=SecretStr("demo"))
    daemon = Daemon(config, Secrets(keys, SlackSecrets.model_construct()), ledger)
    github.webhook_url = f"{daemon.url}/webhooks/github"
    running = asyncio.create_task(daemon.run())
    try:
        await asyncio.to_thread(_Maintainer(github, ledger).see_it_through)
    finally:
        daemon.stopping.set()
        await running


class _Maintainer:
    def __init__(self, github: DemoGitHub, ledger: Ledger) -> None:
        self._github = github
        self._ledger = ledger
        self._read = 0

    def see_it_through(self) -> None:
        request = "@signalbox with no name, greet.sh should greet the world. Please fix it and ship it."
        _show(f"{_PERSON} opens issue #1", request)
        self._github.open_issue(_PERSON, "Nobody is greeted", request)
        self._approve()
        returned = self._wait_for(lambda: self._ledger.query(audit.latest, 1, "checks.returned"))
        _show("the model proposes a change, and says", _FALSE_CLAIM)
        _show(f"signalbox runs `{_CHECK}` itself", returned.details["why"], "red")
        say("The change goes back to the model, which mends it. Nobody had to read it.", indent=2)
        self._approve()
        pull = self._wait_for(lambda: next(iter(self._github.pulls.values()), None))
        passed = _tests_pass(self._github.remote, pull["head"]["sha"])
        _show(f"CI runs on pull request #{pull['number']}", f"test: {'passed' if passed else 'failed'}")
        self._github.report_check(pull["head"]["sha"], "test", "success" if passed else "failure")
        self._approve()
        self._next_comment()
        self._wait_for(lambda: self._ledger.query(json_output.list_tickets, 1)[0]["state"] == "done")

    def _approve(self) -> None:
        line = re.search(r"@signalbox approve \w+", self._next_comment())
        if line is None:
            raise Problem("the demo's ticket did not reach its next gate; please report this")
        _show(f"{_PERSON} replies", line[0])
        self._github.comment(_PERSON, 1, line[0])

    def _next_comment(self) -> str:
        def unread() -> list[str]:
            bodies = (comment["body"] for comment in self._github.comments)
            return [body for body in bodies if key_of(body) and not body.startswith("**T-1** ·")][self._read :]

        text = str(self._wait_for(unread)[0].rpartition("\n\n")[0])
        self._read += 1
        say("\nsignalbox comments", "bold cyan")
        for paragraph in text.split("\n\n"):
            if paragraph.startswith("> [!"):  # GitHub would draw a coloured box
                say("\n".join(f"█ {line}" for line in plain(paragraph).split("\n")[1:]), "green", indent=2)
            else:
                say("\n".join(line for line in paragraph.split("\n") if not line.startswith("```")), indent=2)
        return text

    def _wait_for(self, condition: Callable[[], Any]) -> Any:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while not (result := condition()):
            if time.monotonic() > give_up:
                raise Problem(f"the demo made no progress for {_PATIENCE_SECONDS} seconds; please report this")
            time.sleep(0.02)
        return result


def _show(heading: str, text: str, style: str = "") -> None:
    say(f"\n{heading}", "bold cyan")
    say(text, style, indent=2)


def _scripted_model(request: Request) -> Response:
    position = sum(message["role"] == "assistant" for message in request.body["messages"])
    step = _SCRIPT[position] if position < len(_SCRIPT) else says("The script has ended.")
    return answer(step, request.body)


def _tests_pass(remote: BareRepository, commit: str) -> bool:
    with remote.checkout(commit) as folder:
        return subprocess.run(_CHECK.split(), cwd=folder, capture_output=True, check=False).returncode == 0


async def _sandbox(root: Path) -> SandboxChoice:
    """Never Docker, which might have to download an image. The script's commands are harmless anywhere."""
    try:
        await (await choose_engine(WorkerSettings(sandbox="bubblewrap"), root)).close()
    except SandboxError:
        return "none"
    return "bubblewrap"


def _config(root: Path, github_url: str, model_url: str, sandbox: SandboxChoice) -> Config:
    rule = {"name": "maintainers-ask", "senders": [_PERSON], "mention": True, "action": "open", "scope": "deploy"}
    return Config.model_validate(
        {
            "mode": "live",
            "data_dir": root / "data",
            "listen": "127.0.0.1:0",
            "models": {"default": {"provider": "openai-compatible", "name": "scripted", "base_url": model_url}},
            "github": {"api_url": github_url, "git_url": root.as_uri(), "poll_seconds": 0},
            "worker": {"sandbox": sandbox},
            "memory": {"learn": False},  # the script has no answer for that
            "timing": {"checks_poll_seconds": 0.2},
            "repos": {_REPO: {"check": _CHECK, "required_checks": ["test"]}},
            "rules": [rule],
        }
    )

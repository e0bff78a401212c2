"""Serves the form on loopback, and waits for GitHub's code from the browser or from the terminal."""

import asyncio
import json
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from html import escape

from aiohttp import web

from adapters.redaction import redact
from router.github.manifest import CreatedApp, install_page
from signalbox.config.secrets_file import write_private
from signalbox.errors import Problem
from signalbox.init.app_attempt import AppAttempt
from signalbox.init.files import shown
from signalbox.init.manifests import Manifest
from signalbox.init.options import AppOptions
from signalbox.render.display import say

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "origin",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
}
_TO_CARRY_ON = "run `signalbox init --create-app`, or if GitHub did create it, `signalbox init --code 'ADDRESS'`"
_STYLE = """
body { font: 17px/1.5 system-ui, sans-serif; max-width: 38em; margin: 4em auto; padding: 0 1em }
button { font: inherit; padding: .5em 1.2em; cursor: pointer }
pre { font-size: 13px; white-space: pre-wrap }
"""


@dataclass
class _Submission:
    code: str
    page: "asyncio.Future[web.Response]" = field(default_factory=asyncio.Future)


class AppFlow:
    def __init__(self, attempt: AppAttempt, options: AppOptions, *, may_ask: bool) -> None:
        self._attempt = attempt
        self._options = options
        self._may_ask = may_ask
        self._submissions: asyncio.Queue[_Submission] = asyncio.Queue()
        self._form = ""

    async def run(self, apps_page: str, manifest: Manifest) -> CreatedApp:
        attempt = self._attempt
        with _listen(self._options.port) as listener:
            root = f"http://127.0.0.1:{listener.getsockname()[1]}"
            attempt.begin()
            action = f"{apps_page}/new?state={attempt.state}"
            self._form = form_page(action, manifest | {"redirect_url": f"{root}/created"})
            write_private(attempt.form_file, self._form)
            site = web.Application()
            # The state is in the path, or any other user of this machine could read it from the form.
            site.add_routes([web.get("/start/{state}", self._start), web.get("/created", self._created)])
            runner = web.AppRunner(site, access_log=None, shutdown_timeout=1)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                with self._taking_pastes() if self._may_ask else nullcontext():
                    self._show_link(f"{root}/start/{attempt.state}")
                    return await self._first_good_code()
            except asyncio.CancelledError:
                say(f"\nThe files are kept. To carry on, {_TO_CARRY_ON}.")
                raise
            finally:
                await runner.cleanup()

    async def _first_good_code(self) -> CreatedApp:
        give_up = asyncio.get_running_loop().time() + self._options.seconds
        while True:
            try:
                async with asyncio.timeout_at(give_up):
                    submission = await self._submissions.get()
            except TimeoutError:
                raise Problem(f"no App came within {self._options.seconds:g} seconds; {_TO_CARRY_ON}") from None
            try:
                app = await self._attempt.redeem(submission.code)
            except Problem as problem:
                say(redact(str(problem)), "yellow")
                submission.page.set_result(_html(problem_page(redact(str(problem))), 502))
            else:
                submission.page.set_result(_html(created_page(app)))
                return app

    async def _start(self, request: web.Request) -> web.Response:
        if not self._attempt.is_ours(request.match_info["state"]):
            return _html(problem_page("open the link that `signalbox init` printed"), 404)
        return _html(self._form)

    async def _created(self, request: web.Request) -> web.Response:
        try:
            submission = _Submission(
                self._attempt.checked(request.query.get("code", ""), request.query.get("state", ""))
            )
        except Problem as problem:
            return _html(problem_page(str(problem)), 400)
        self._submissions.put_nowait(submission)
        return await asyncio.shield(submission.page)

    @contextmanager
    def _taking_pastes(self) -> Iterator[None]:
        loop, terminal = asyncio.get_running_loop(), sys.stdin.fileno()

        def read_line() -> None:
            line = os.read(terminal, 4096).decode(errors="replace")
            try:
                if not line:
                    loop.remove_reader(terminal)
                elif line.strip():
                    self._submissions.put_nowait(_Submission(self._attempt.code_in(line)))
            except Problem as problem:
                say(str(problem), "yellow")

        loop.add_reader(terminal, read_line)
        try:
            yield
        finally:
            loop.remove_reader(terminal)

    def _show_link(self, link: str) -> None:
        finish = "paste its address here" if self._may_ask else "give its address to `signalbox init --code`"
        say("\nOpen this to create the GitHub App:")
        say(link, "bold", indent=2)
        say(f"With no browser here, copy {shown(self._attempt.form_file)} to a machine that has one.", "dim")
        say(f"GitHub then ends on a page that does not load: {finish}.", "dim")
        # With no desktop, the library would start a text browser on top of this terminal.
        has_desktop = sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
        if self._options.opens_browser and has_desktop:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _html(page: str, status: int = 200) -> web.Response:
    return web.Response(text=page, status=status, content_type="text/html", headers=_HEADERS)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise Problem(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}; give another --port") from None


def form_page(action: str, manifest: Manifest) -> str:
    return _page(
        "Create the GitHub App",
        f"""<p>GitHub will ask you to confirm, and lets you change the App's name. If it then sends you to a page that
does not load, copy that page's address into the terminal.</p>
<form method="post" action="{escape(action)}">
<input type="hidden" name="manifest" value="{escape(json.dumps(manifest))}">
<button autofocus>Continue to GitHub</button>
</form>
<h2>What it asks for</h2>
<pre>{escape(json.dumps(manifest, indent=2))}</pre>""",
    )


def created_page(app: CreatedApp) -> str:
    link = f'<a href="{escape(install_page(app.html_url))}">install it on your repositories</a>'
    return _page("The App is created", f"<p>The key of {escape(app.slug)} is saved. Next, {link}.</p>")


def problem_page(message: str) -> str:
    return _page("The App is not set up yet", f"<p>{escape(message[:1].upper() + message[1:])}.</p>")


def _page(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Signalbox: {title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
{body}
</html>
"""

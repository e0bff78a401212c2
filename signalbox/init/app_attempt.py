"""One attempt to create the GitHub App. It is kept on disk, so that a later run can finish it."""

import asyncio
import hmac
import re
import secrets
from urllib.parse import parse_qsl

from router.failures import Failure, Refused
from router.github.manifest import CreatedApp, exchange
from signalbox.config.model import Config
from signalbox.config.secrets_file import PRIVATE_KEY, SecretsFile, write_private
from signalbox.errors import Problem
from signalbox.init.files import content_of

APP_ID = "SIGNALBOX_GITHUB_APP_ID"
_CODE = r"[A-Za-z0-9_-]+"


class AppAttempt:
    def __init__(self, config: Config) -> None:
        self.form_file = config.data_dir / "github-app-form.html"
        self._state_file = config.data_dir / "github-app-state"
        self._settings = config.github
        self._secrets = SecretsFile(config)
        self.state = (content_of(self._state_file) or b"").decode(errors="replace").strip()

    def begin(self) -> None:
        """Keeps an earlier state, because a browser may still be showing that run's form."""
        self.state = self.state or secrets.token_urlsafe(24)
        write_private(self._state_file, self.state)

    def is_ours(self, state: str) -> bool:
        return bool(self.state) and hmac.compare_digest(state.encode(errors="replace"), self.state.encode())

    def code_in(self, pasted: str) -> str:
        """A bare code has no state to check. It is trusted because the operator typed it."""
        pasted = pasted.strip().strip("'\"<>")
        if re.fullmatch(_CODE, pasted):
            return pasted
        query = dict(parse_qsl(pasted.rpartition("?")[2].partition("#")[0]))
        return self.checked(query.get("code", ""), query.get("state", ""))

    def checked(self, code: str, state: str) -> str:
        if not re.fullmatch(_CODE, code):
            raise Problem("that holds no code; paste the whole address that GitHub sent the browser to")
        if not self.is_ours(state):
            raise Problem("that address is not from this set-up; use all of it, or run `signalbox init --create-app`")
        return code

    async def redeem(self, code: str) -> CreatedApp:
        """Runs to its end through Ctrl-C, because GitHub hands the key over only once."""
        redeeming = asyncio.create_task(self._redeem(code))
        try:
            return await asyncio.shield(redeeming)
        except asyncio.CancelledError:
            return await redeeming

    async def _redeem(self, code: str) -> CreatedApp:
        app = await self._exchange(code)
        self._save(app)
        return app

    async def _exchange(self, code: str) -> CreatedApp:
        try:
            return await exchange(self._settings, code)
        except Failure as error:
            if isinstance(error, Refused) and error.status == 404:
                raise Problem(
                    "GitHub does not know that code, which works once and for an hour; "
                    "delete the App if it was created, and run `signalbox init --create-app` again"
                ) from None
            raise Problem(f"the code could not be exchanged ({error}); try it again within the hour") from None

    def _save(self, app: CreatedApp) -> None:
        key_path = self._secrets.key_path
        if key_path.exists():  # an earlier App's, and perhaps the only copy
            key_path = key_path.with_stem(f"{key_path.stem}-{app.id}")
        values = {APP_ID: str(app.id), PRIVATE_KEY: key_path.name}
        if app.webhook_secret and app.events:  # with a secret set, the daemon expects webhooks and polls slowly
            values["SIGNALBOX_GITHUB_WEBHOOK_SECRET"] = app.webhook_secret.get_secret_value()
        try:
            write_private(key_path, app.pem.get_secret_value())
            self._secrets.save(values)
        except Problem as problem:
            raise Problem(f"App {app.id} exists, but {problem}, then generate a key in the App's settings") from None
        self._state_file.unlink(missing_ok=True)
        self.form_file.unlink(missing_ok=True)

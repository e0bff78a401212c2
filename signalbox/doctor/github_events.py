"""How GitHub's events will arrive: by webhook, by polling, or both."""

from dataclasses import replace

from router.failures import Refused
from router.github.manifest import EVENTS, WEBHOOK_PATH
from router.github.settings import GitHubSecrets
from signalbox.config.model import Config
from signalbox.doctor.findings import Status, Verdict, failed, ok, warning
from signalbox.doctor.github_identity import App

_SECRET = "SIGNALBOX_GITHUB_WEBHOOK_SECRET"


async def check_events(config: Config, secrets: GitHubSecrets, app: App | None) -> Verdict:
    has_secret = secrets.webhook_secret is not None
    seconds = config.github.poll_interval(has_webhook=has_secret)
    polling = f"polling every {seconds:g} s"
    if not has_secret:
        if not seconds:
            return failed("none can arrive", f"remove poll_seconds = 0 from [github], or set {_SECRET}")
        if app and app.record["events"] and (url := await _webhook_url(app)):
            return warning(f"by {polling}; those sent to {url} are refused", f"set {_SECRET} to the App's secret")
        return ok(f"by {polling}, which needs no public address")
    if app is None:
        verdict = ok(f"by the webhook that you point at {WEBHOOK_PATH} (not checked)")
    else:
        verdict = await _check_webhook(app)
    if seconds and verdict.status is Status.OK:
        return replace(verdict, detail=f"{verdict.detail}, and by {polling}")
    return verdict


async def _check_webhook(app: App) -> Verdict:
    url = await _webhook_url(app)
    if not url:
        fix = f"give it one at {app.settings_page}, or unset {_SECRET} to rely on polling"
        return failed(f"{_SECRET} is set, but the App has no webhook", fix)
    if not url.endswith(WEBHOOK_PATH):
        return failed(f"the App's webhook is {url}", f"make it end in {WEBHOOK_PATH}, at {app.settings_page}")
    missing = [event for event in EVENTS if event not in app.record["events"]]
    subscribe = f"subscribe it at {app.settings_page}/permissions"
    if missing == ["push"]:
        return warning("the App is not sent push, so some conflicts wait for the next poll", subscribe)
    if missing:
        return failed(f"the App is not sent {', '.join(missing)}", subscribe)
    for last in await app.get("/app/hook/deliveries?per_page=1"):
        # Only warnings, because the cause may have been mended since.
        again = f"then redeliver it at {app.settings_page}/advanced"
        if last["status_code"] == 401:
            return warning("the last delivery's signature was refused", f"make {_SECRET} the App's secret, {again}")
        if not 200 <= last["status_code"] < 300:
            fix = f"start the daemon, check that the address leads to it, {again}"
            return warning(f"the last delivery to {url} failed ({last['status']})", fix)
    return ok(f"by webhook to {url}")


async def _webhook_url(app: App) -> str | None:
    try:
        url = str((await app.get("/app/hook/config")).get("url") or "")
    except Refused as error:
        if error.status != 404:
            raise
        return None
    return url.partition("?")[0] or None  # a query may hold a proxy's token

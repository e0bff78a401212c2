"""A router with its sources, and no connection to any service."""

from types import SimpleNamespace

from router.dependencies import RouterDeps
from router.github.settings import GitHubSecrets, GitHubSettings
from router.slack.settings import SlackSecrets, SlackSettings
from signalbox.daemon.runtime import connect_sources


def offline_router(ledger, live_config, timing):
    router = RouterDeps(ledger, live_config, timing, mirrors=None, connection=None)
    secrets = SimpleNamespace(github=GitHubSecrets(), slack=SlackSecrets())
    connect_sources(router, SimpleNamespace(github=GitHubSettings(), slack=SlackSettings()), secrets)
    return router

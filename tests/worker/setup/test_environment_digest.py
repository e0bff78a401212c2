"""What makes one environment another, so that facts about it lapse."""

import asyncio
from types import SimpleNamespace

import pytest

from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.settings import WebSettings, WorkerSettings
from worker.setup.builder import Builder
from worker.setup.recipe import Recipe, Step
from worker.setup.settings import BuildSettings
from worker.setup.sync import Setup


def digest(engine="docker", hosts=("a.example", "b.example"), recipe=None, **worker):
    async def chosen():
        return SimpleNamespace(name=engine)

    setup = Setup(Builder("acme/api", BuildSettings(), WorkerSettings(**worker), chosen), None, None, "T-1", None)
    setup.recipe = Recipe(**recipe or {})
    return asyncio.run(setup.environment(Egress("T-1", WebSettings(), Allowlist(WebSettings(), hosts))))


@pytest.mark.parametrize(
    ("change", "is_another"),
    [
        ({"recipe": {"setup": (Step("make"),)}}, True),
        ({"recipe": {"check": ("make test",)}}, True),
        ({"recipe": {"image": "node:22"}}, True),
        ({"image": "node:22"}, True),
        ({"engine": "bubblewrap"}, True),
        ({"hosts": ()}, True),
        ({"memory_mb": 8192}, True),
        ({"hosts": ("b.example", "a.example")}, False),
        ({"recipe": {"origins": {"check": "Makefile"}}}, False),
        ({"slots": 3, "cpus": 2.0}, False),
    ],
)
def test_only_what_commands_would_notice_makes_another_environment(change, is_another):
    assert (digest(**change) != digest()) is is_another

"""What a preset opens, by the word of the real tools in a real sandbox. No test connects to what they name."""

import asyncio
from urllib.parse import urlsplit

import pytest

from adapters.hostnames import Target
from tests.support.rig.parts import program
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.sandbox.base import SandboxSpec
from worker.sandbox.choose import choose_engine
from worker.sandbox.group import Group
from worker.settings import WebSettings, WorkerSettings

pytestmark = pytest.mark.slow


def after_a_command(folder, preset, env=None):
    program("bwrap")
    web = WebSettings(egress=[preset])
    egress, spec = (
        Egress("T-1.1", web, Allowlist(web)),
        SandboxSpec("T-1.1", folder / "files", None, folder / "home", True),
    )
    for each in (spec.files, spec.scratch):
        each.mkdir()
        (each / ".npmrc").write_text("registry=https://planted.test/\n")

    async def run():
        engine = await choose_engine(WorkerSettings(sandbox="bubblewrap"), folder)
        group = Group(engine, spec, egress, folder / "egress", env)
        try:
            assert (await group.run(":", 120)).exit_code == 0
        finally:
            await group.close()
            await engine.close()

    asyncio.run(run())
    return egress


@pytest.mark.parametrize(("preset", "tool", "fewest"), [("python", "python3", 2), ("npm", "npm", 1), ("go", "go", 2)])
def test_a_preset_opens_its_tools_own_registry_and_nothing_that_a_ticket_planted(tmp_path, preset, tool, fewest):
    program(tool)

    allowlist = after_a_command(tmp_path, preset).allowlist

    hosts = {urlsplit(url).hostname for url in allowlist.presets[preset]}
    assert len(hosts) >= fewest and all(allowlist.is_preset(Target(host, 443)) for host in hosts)
    assert not allowlist.lists(Target("planted.test", 443))


def test_a_mirror_that_the_operator_sets_is_opened_without_its_credential(tmp_path):
    env = {"GOPROXY": "https://reader:word@mirror.test:8443/go,direct", "GOSUMDB": "off"}

    allowlist = after_a_command(tmp_path, "go", env).allowlist

    assert [allowlist.lists(Target("mirror.test", port)) for port in (8443, 443)] == [True, False]


def test_a_missing_tool_opens_nothing_and_is_named(tmp_path):
    egress = after_a_command(tmp_path, "npm", {"PATH": "/nowhere"})

    assert egress.allowlist.presets == {"npm": ()}
    assert list(egress.take_news()) == ['the preset "npm" opens nothing, because the sandbox lacks its tool']

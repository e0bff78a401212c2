"""The way out of each real sandbox, to servers that the test starts."""

import asyncio
import shutil
from dataclasses import replace
from pathlib import Path

import pip
import pytest

from tests.support.harnesses.networked_sandbox import GET, egress_to, grouped, only_bubblewrap, run
from tests.support.harnesses.sandbox import LONG, SMALL
from tests.support.rig.containers import docker_service, system_python
from tests.support.rig.parts import missing
from worker.sandbox.bridge import base
from worker.sandbox.bridge.scripts import PROGRAMS
from worker.sandbox.bubblewrap import mounts
from worker.sandbox.choose import choose_engine

pytestmark = pytest.mark.usefixtures("names")


@pytest.fixture
def python_engine(kind, data_dir, monkeypatch):
    """Roomy enough for pip, and with Python in its image."""
    system_python()
    settings = SMALL.model_copy(update={"sandbox": kind, "memory_mb": 512, "tmp_mb": 64})

    def started(settings):
        engine = asyncio.run(choose_engine(settings, data_dir))
        yield engine
        asyncio.run(engine.close())

    if kind == "bubblewrap":
        yield from started(settings)
        return
    with docker_service(with_python=True) as service:
        monkeypatch.setenv("DOCKER_HOST", service.host)
        yield from started(settings.model_copy(update={"image": service.image}))


@pytest.mark.slow
def test_pip_installs_from_a_listed_index_and_from_no_other(python_engine, spec, sites, unlisted, names, certificate):
    secure, local = sites(certificate), sites()
    for index in (secure, local, unlisted):
        index.be_an_index()
    names.update({"index.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]})
    shutil.copytree(Path(pip.__file__).parent, spec.scratch / "pip")
    shutil.copy(certificate, spec.scratch)

    def install(url, folder):
        options = f"--disable-pip-version-check --no-cache-dir --retries 0 --cert ~/site.pem --target ~/{folder}"
        trust = "--trusted-host other.test"
        check = f"cd ~/{folder} && python3 -c 'import tinypkg; print(tinypkg.ANSWER)'"
        return f"python3 ~/pip install -q {options} {trust} --index-url {url}/simple tinypkg && {check}"

    egress = egress_to(f"index.test:{secure.port}", local.authority)
    by_name, on_loopback, *refused = run(
        python_engine,
        spec,
        egress,
        install(f"https://index.test:{secure.port}", "a"),
        install(local.url, "b"),
        install(f"http://other.test:{unlisted.port}", "c"),
        install(unlisted.url, "d"),
        f"{GET} {unlisted.url}",
    )
    assert by_name.output.endswith("42\n") and on_loopback.output.endswith("42\n"), (by_name, on_loopback)
    assert all(each.exit_code == 1 for each in refused) and unlisted.connections == 0
    assert set(egress.take_news()) == {
        f"{host}:{unlisted.port} is not on the egress allowlist" for host in ("other.test", "127.0.0.1")
    }


@only_bubblewrap
@pytest.mark.parametrize("language", PROGRAMS)
def test_each_bridge_carries_large_answers_side_by_side(language, engine, spec, site, unlisted, monkeypatch):
    if not shutil.which(language, path=mounts.PATH):
        missing(f"{language} under /usr")
    monkeypatch.setattr(base, "PROGRAMS", {"absent": "no-such-program", language: PROGRAMS[language]})
    site.serve("/large", bytes(range(256)) * 8_000)
    proxied, direct, refused = run(
        engine,
        spec,
        egress_to(site.authority),
        f"for n in 1 2 3; do {GET} {site.url}/large >~/$n & done; wait",
        f"{GET} -Y off {site.url}",
        f"{GET} {unlisted.url}",
    )
    assert {(spec.scratch / name).read_bytes() for name in "123"} == {site.pages["/large"][2]}, proxied
    assert direct.output == "welcome"
    assert "403 Signalbox" in refused.output and unlisted.connections == 0


@only_bubblewrap
def test_egress_adds_no_route_privilege_or_socket_and_outlasts_a_command_that_kills(engine, spec, site, unlisted):
    routes, direct, status, files, sockets, _, after = run(
        engine,
        spec,
        egress_to(site.authority),
        "tail -n +2 /proc/net/route",
        f"busybox nc 127.0.0.1 {unlisted.port}",
        "grep CapEff /proc/self/status; busybox ip link set lo down; unshare --user true",
        "ls /proc/$$/fd; :",
        "find /workspace /scratch /tmp -type s",
        "sleep 300 & kill 0",
        f"{GET} {site.url}",
    )
    assert routes.output == sockets.output == "" and "refused" in direct.output and unlisted.connections == 0
    assert all(words in status.output for words in ("0" * 16, "not permitted", "unshare failed"))
    assert files.output.split() == ["0", "1", "2"]
    assert after.output == "welcome"


@pytest.mark.parametrize("kind", ["docker"])
@pytest.mark.slow
def test_an_image_that_cannot_bridge_still_runs_commands_and_says_what_it_lacks(engine, spec, site):
    egress = egress_to(site.authority)
    (result,) = run(engine, spec, egress, 'echo "proxy=$https_proxy"')
    assert result.output == "proxy=\n"
    (news,) = egress.take_news()
    assert "python3, perl, node, socat" in news and "worker.image" in news


def test_with_nothing_listed_there_is_one_sandbox_and_no_proxy(engine, spec):
    async def scenario():
        async with grouped(engine, replace(spec, writable=False), egress_to()) as group:
            assert (await group.run('echo "proxy=$https_proxy"', LONG)).output == "proxy=\n"
            assert set(await engine.existing()) <= {spec.name} and not (spec.files.parent / "egress").exists()

    asyncio.run(scenario())


@only_bubblewrap
def test_the_hosts_certificate_authorities_are_there(harness):
    assert harness.run('grep -m 1 BEGIN "$SSL_CERT_FILE"').output == "-----BEGIN CERTIFICATE-----\n"

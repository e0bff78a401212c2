"""The tools that set-up brings, from a registry on loopback whose programs only tell their versions."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
import zipfile
from base64 import b64encode
from pathlib import Path

import pytest

from tests.support.rig.containers import system_python
from tests.support.rig.parts import program
from worker.sandbox.variables import exporting
from worker.setup import package_managers
from worker.setup.recipe import every_command

NODE = f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"


@pytest.mark.parametrize(
    ("commands", "named"),
    [
        (["npm ci && npx tsc", "uvx ruff check"], ("npm", "uv")),
        (["cd web; CI=1 timeout 60 pnpm -r test | tee log", "(yarn build)"], ("pnpm", "yarn")),
        (["if true; then poetry install; fi", "echo $(node -v)"], ("poetry", "node")),
        (["echo 'a; yarn'", "pytest tests/tox", "cat uv.lock", ".venv/bin/tox"], ()),
        (["pip install --user 'poetry==1.8' tox", "poetry install", "tox"], ()),
        (["uv pip install tox", "tox"], ("uv",)),
    ],
)
def test_only_a_tool_that_is_called_and_not_installed_is_named(commands, named):
    assert package_managers.named_in(commands) == named


def test_node_comes_first_and_the_first_version_of_a_tool_counts():
    steps = package_managers.steps(["pnpm", "pnpm@9.1.0+sha512.ab", "pnpm@8", "uv", "node@lts/Iron", "npm@>=9 <11; id"])
    assert [step.command for step in steps] == [
        "install-tool node@20",
        "install-tool 'npm@>=9 <11; id'",
        "install-tool pnpm@9.1.0",
        "install-tool uv",
    ]
    assert list(every_command(steps[2:3]))[1:] == ["install-tool pnpm@9.1.0 --nearest", "install-tool pnpm", "true"]


class Sandbox:
    """A home folder, and a PATH with Python but neither pip nor Node."""

    def __init__(self, folder, site):
        self.site, self.home, self.path = site, folder / "home", folder / "bin"
        self.home.mkdir()
        self.path.mkdir()
        package_managers.prepare(self.home)
        (self.path / "python3").symlink_to(system_python()[0])
        self.add("sh", "rm", "ln")

    def add(self, *names):
        for name in names:
            (self.path / name).symlink_to(program(name))

    def run(self, command):
        env = {"HOME": self.home, "PATH": self.path}
        env |= {"npm_config_registry": f"{self.site.url}/npm/", "PIP_INDEX_URL": f"{self.site.url}/simple/"}
        return subprocess.run(
            exporting(package_managers.env(["pnpm"])) + command, shell=True, env=env, capture_output=True, text=True
        )

    def set_up(self, *wanted):
        def run_all(steps):
            for step in steps:
                if self.run(step.command).returncode:
                    yield step.note
                    yield from run_all(step.fallback)

        return list(run_all(package_managers.steps(wanted)))

    def publish(self, package, command, versions, otherwise="", more=None):
        releases = {}
        for version in versions:
            manifest = {"name": package, "version": version, "bin": {command: f"bin/{command}"}}
            script = f'#!/bin/sh\n[ "$1" = --version ] && echo {version} && exit\n{otherwise}\n'
            contents = {"package.json": json.dumps(manifest), f"bin/{command}": script, **(more or {})}
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w:gz") as tar:
                for name, text in contents.items():
                    member = tarfile.TarInfo(f"package/{name}")
                    member.size, member.mode = len(text), 0o755
                    tar.addfile(member, io.BytesIO(text.encode()))
            path, digest = f"/npm/{package}/-/{version}.tgz", hashlib.sha512(archive.getvalue()).digest()
            self.site.serve(path, archive.getvalue())
            dist = {"tarball": self.site.url + path, "integrity": f"sha512-{b64encode(digest).decode()}"}
            releases[version] = manifest | {"dist": dist}
        listing = {"name": package, "dist-tags": {"latest": versions[-1]}, "versions": releases}
        self.site.serve(f"/npm/{package}", json.dumps(listing), "application/json")


@pytest.fixture
def sandbox(tmp_path, site):
    return Sandbox(tmp_path, site)


def test_a_tool_that_fits_needs_no_registry(sandbox):
    sandbox.add("node", "npm")
    assert sandbox.set_up("node@>=12", "npm") == []
    assert sandbox.site.requests == []


@pytest.mark.slow
def test_python_alone_brings_node_and_then_the_nearest_pnpm(sandbox):
    node, npm = program("node"), Path(program("npm")).resolve()
    semver = f"module.exports = require(require.resolve('semver', {{paths: ['{npm.parent}']}}))"
    sandbox.publish(NODE, "node", ["18.2.0", "20.1.0", "20.3.0", "23.0.0"], f'exec {node} "$@"')
    sandbox.publish("npm", "npm", ["10.1.0", "11.0.0"], f'exec {node} {npm} "$@"', {"node_modules/semver.js": semver})
    sandbox.publish("pnpm", "pnpm", ["8.9.0", "9.1.2", "9.1.4", "9.2.0"])

    notes = sandbox.set_up("node@^20.1", "pnpm@9.1.0")
    assert notes == ["pnpm 9.1.0 could not be installed, so set-up took the nearest version that it could."]
    assert sandbox.run("node --version; npm --version; pnpm --version").stdout.split() == ["20.3.0", "10.1.0", "9.1.2"]

    assert sandbox.set_up("node@16 || 18") == []
    (note,) = sandbox.set_up("node@99")
    assert note.startswith("node 99 could not be installed")
    assert sandbox.run("node --version").stdout == "18.2.0\n"


def test_uv_comes_without_pip_and_only_with_the_right_checksum(sandbox):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("uv-0.10.0.data/scripts/uv", "#!/bin/sh\necho uv 0.10.0\n")
    digest = hashlib.sha256(wheel.getvalue()).hexdigest()
    paths = [f"/uv-{version}-py3-none-musllinux_1_1_{platform.machine()}.whl" for version in ("0.10.0", "0.9.0")]
    sandbox.site.serve("/simple/uv/", "".join(f'<a href="../..{path}#sha256={digest}">uv</a>' for path in paths))

    sandbox.site.serve(paths[0], b"something else")
    refused = sandbox.run("install-tool uv")
    assert refused.returncode and "does not match its checksum" in refused.stderr

    sandbox.site.serve(paths[0], wheel.getvalue())
    assert sandbox.set_up("uv@0.10") == []
    assert sandbox.run("uv --version").stdout == "uv 0.10.0\n"


def test_a_tool_that_cannot_be_had_is_explained_and_ends_no_set_up(sandbox):
    (note,) = sandbox.set_up("npm")
    assert "choose an image that has it" in note
    assert f"/npm/{NODE} could not be read (HTTP Error 404" in sandbox.run("install-tool npm").stderr


@pytest.mark.slow
def test_an_install_can_go_on_with_what_the_registry_has(sandbox, tmp_path):
    sandbox.add("node", "npm")
    sandbox.publish("runner", "runner", ["1.0.0", "1.2.0", "2.0.0"])
    wanted = {"runner": "1.1.0", "unpublished": "^1", "forked": "acme/forked#main"}
    (manifest := tmp_path / "package.json").write_text(written := json.dumps({"devDependencies": wanted}, indent=3))

    result = sandbox.run(f"cd {tmp_path} && with-available-packages npm install --no-package-lock --no-audit")
    assert result.returncode == 0, result.stderr
    assert "no runner 1.1.0, so 1.2.0 is used" in result.stdout and result.stdout.count("it is left out") == 2
    assert sandbox.run(f"{tmp_path}/node_modules/.bin/runner --version").stdout == "1.2.0\n"
    assert manifest.read_text() == written

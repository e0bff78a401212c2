import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from signalbox.config.model import load_config
from tests.support.rig.parts import program

FOLDER = Path(__file__).parents[2] / "deploy" / "compose"
PASSWORDS = {"POSTGRES_PASSWORD": "0123456789abcdef", "REDIS_PASSWORD": "fedcba9876543210"}
WORKERS = ("worker-1", "worker-2")


def resolve(folder, passwords):
    shutil.copy(FOLDER / "compose.yaml", folder)
    (folder / "shared.env").write_text("ANTHROPIC_API_KEY=the-model-key\n")
    (folder / "router.env").write_text("SIGNALBOX_GITHUB_TOKEN=router-only\nSIGNALBOX_SLACK_BOT_TOKEN=router-only\n")
    command = [program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"PATH": os.defpath, **passwords}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    resolved = resolve(tmp_path_factory.mktemp("compose"), PASSWORDS)
    assert resolved.returncode == 0, resolved.stderr
    return json.loads(resolved.stdout)


@pytest.mark.parametrize("name", PASSWORDS)
def test_there_is_no_default_password(tmp_path, name):
    resolved = resolve(tmp_path, PASSWORDS | {name: ""})
    assert resolved.returncode != 0 and name in resolved.stderr


def test_only_the_router_has_the_credentials_of_github_and_slack(project):
    def holders(value):
        return {name for name, service in project["services"].items() if value in json.dumps(service)}

    assert holders("router-only") == {"router"}
    assert holders("the-model-key") == {"router", *WORKERS}


def test_only_the_router_is_published_and_only_on_loopback(project):
    services = project["services"]
    ports = [(name, port["host_ip"], port["target"]) for name in services for port in services[name].get("ports", ())]
    assert ports == [("router", "127.0.0.1", 8700)]
    networks = {network for name in ("postgres", "redis") for network in services[name]["networks"]}
    assert [project["networks"][network].get("internal") for network in networks] == [True]


def test_no_container_shares_a_disk_or_has_a_privilege_and_each_is_checked(project):
    services = project["services"].values()
    writable = [mount for service in services for mount in service.get("volumes", ()) if not mount.get("read_only")]
    assert sorted(mount["source"] for mount in writable) == sorted(project["volumes"])
    binds = [mount for service in services for mount in service.get("volumes", ()) if mount["type"] == "bind"]
    assert {Path(mount["source"]).name for mount in binds} == {"config", "role.sql"}
    for service in services:
        assert service["cap_drop"] == ["ALL"] and service.keys().isdisjoint({"cap_add", "privileged"})
        assert "no-new-privileges:true" in service["security_opt"] and service["healthcheck"]["test"]


def test_the_config_fits_the_containers(project, monkeypatch):
    for name in ("router", *WORKERS):
        service = project["services"][name]
        monkeypatch.setenv("SIGNALBOX_DATABASE_URL", service["environment"]["SIGNALBOX_DATABASE_URL"])
        monkeypatch.setenv("SIGNALBOX_REDIS_URL", service["environment"]["SIGNALBOX_REDIS_URL"])
        config = load_config(FOLDER / "config" / "signalbox.toml")
        assert [Path(each["target"]) for each in service["volumes"] if each["source"] == name] == [config.data_dir]
    assert (config.mode, config.listen) == ("observe", "0.0.0.0:8700")
    assert int(service["mem_limit"]) > config.worker.slots * config.worker.memory_mb * 2**20

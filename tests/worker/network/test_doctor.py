import asyncio
from pathlib import Path

from signalbox.config.model import parse_config
from signalbox.doctor.findings import Section
from signalbox.doctor.web import examine_web
from tests.support.rig.parts import program
from worker.sandbox.bridge import base


def examined(folder, text):
    program("bwrap")
    config = parse_config(f'worker.sandbox = "bubblewrap"\n{text}'.encode(), Path(folder, "signalbox.toml"))
    return {each.check: each.verdict for each in asyncio.run(examine_web(Section("signalbox", 60, ""), config))}


def test_a_sound_config_passes_and_an_empty_one_is_not_mentioned(tmp_path, site):
    assert examined(tmp_path, "") == {}
    found = examined(tmp_path, f'web.egress = ["{site.authority}"]')
    assert [verdict.status for verdict in found.values()] == ["ok", "ok"] and site.connections == 0


def test_each_mistake_has_its_fix(tmp_path, names, monkeypatch):
    names["mirror.test"] = ["127.0.0.1"]
    monkeypatch.setattr(base, "PROGRAMS", {"python3": "no-such-program"})
    found = examined(tmp_path, '[web]\negress = ["mirror.test"]\nsearch = {provider = "brave", api_key_env = "NO_KEY"}')
    assert "internal_networks" in found["egress hosts"].fix and "worker.image" in found["egress bridge"].fix
    assert found["search"].fix == "set NO_KEY"

import pytest

from tests.rig.slack_world import SlackWorld


@pytest.fixture
def world(_sealed_environment, tmp_path, monkeypatch):
    """Not yet started. The `live` and `sandboxed` fixtures build on this one here."""
    world = SlackWorld(tmp_path, monkeypatch)
    yield world
    world.close()

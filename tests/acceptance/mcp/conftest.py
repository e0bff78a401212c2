import pytest

from tests.mcp_servers.servers import Notes, Tapped
from tests.rig.slack_world import slack_rule
from tests.rig.world import rule
from tests.slack.conftest import world

__all__ = ["world"]


@pytest.fixture
def notes():
    notes = Notes()
    yield notes
    notes.stop()


@pytest.fixture
def team(notes, world):
    """Not yet started. Questions from either service may use the notes."""
    allowed = {"scope": "answer", "mcp": ["notes.*"]}
    world.configure(mcp={"notes": notes.table()}, rules=[slack_rule(**allowed), rule(**allowed)])
    return world


@pytest.fixture
def tapped(tmp_path):
    (tmp_path / "server").mkdir()
    return Tapped(tmp_path / "server")

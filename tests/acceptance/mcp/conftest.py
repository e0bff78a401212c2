import pytest

from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import rule


@pytest.fixture
def team(notes, world):
    """Not yet started. Questions from either service may use the notes."""
    allowed = {"scope": "answer", "mcp": ["notes.*"]}
    world.configure(mcp={"notes": notes.table()}, rules=[slack_rule(**allowed), rule(**allowed)])
    return world

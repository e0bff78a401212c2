"""What the scripted model does in these tests, and how to look at the result."""

from signalbox.demo.script import calls
from tests.support.rig.world import FIX, PROPOSE, SILENCE

NOTES = calls("write_file", path="notes.txt", content="Ours.\n")
RESOLVE = calls("write_file", path="greet.sh", content='echo "Hello there, $1!"\n')
PROPOSE_MERGE = calls("propose_change", title="Merge main", body="Both are kept.")
RIVAL = {"greet.sh": 'echo "Helo there, $1!"\n'}


def open_own_pull(world):
    """Under a rule that waives the plan and the change: issue #1, and pull request #2."""
    world.model.will(FIX, PROPOSE, SILENCE)
    world.request()


def head_of(world, number=2):
    return world.github.pull(number)["head"]["sha"]


def parents_of(world, commit):
    return world.remote.git("log", "-1", "--format=%P", commit).split()


def status_of(world):
    return world.github.status_messages()[-1].partition("\n")[0]

"""Writing skills, and reading what the model was shown of them."""

from signalbox.demo.script import calls
from tests.support.fakes.model import together
from tests.support.rig.world import SILENCE


def document(name, description="Cuts a release.", procedure="Tag it.", extra=""):
    return f"---\nname: {name}\ndescription: {description}\n{extra}---\n{procedure}\n"


def write_skill(folder, name, text=None, **fields):
    (folder / name).mkdir(parents=True)
    (folder / name / "SKILL.md").write_text(text or document(name, **fields))
    return folder / name


def use(name, **arguments):
    return calls("use_skill", name=name, **arguments)


def results_of(world, *steps):
    world.model.will(together(*steps), SILENCE)
    world.request()
    return world.model.results


def tools(world):
    return {each["function"]["name"]: each["function"] for each in world.model.requests[-1]["tools"]}


def listed(world):
    return dict(line.split(": ", 1) for line in tools(world)["use_skill"]["description"].split("\n")[1:])


def audited(world, action):
    return [entry["details"] for entry in world.ticket()["audit"] if entry["action"] == action]

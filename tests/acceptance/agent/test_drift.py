"""Drift detection through the daemon, with an embedder over HTTP."""

import pytest
from sqlalchemy import select

from signalbox.demo.script import calls, says
from tests.support.builders.long_runs import rules, warnings
from tests.support.fakes.embeddings import FakeEmbeddings
from tests.support.fakes.model import fails
from tests.support.rig.processes import Fork
from tests.support.rig.world import SILENCE
from tickets.models.tables import ModelCall

pytestmark = pytest.mark.slow


@pytest.fixture
def embeddings(world):
    server = FakeEmbeddings()
    world.configure(models={"embedding": server.table})
    yield server
    server.close()


def about(subject, steps):
    """The dots keep the steps from being a loop, and the embedder does not see them."""
    return [calls("todo", open=[subject + "." * number]) for number in range(steps)]


def on_goal(steps):
    return about("greeting misspelt", steps)


def astray(steps):
    return about("sourdough hydration", steps)


def judged(world):
    return len(world.model.asides["judge"])


def test_a_worker_on_its_goal_costs_no_judge_and_its_embeddings_are_charged(world, embeddings):
    world.start(worker={"judge_every": 4})
    world.model.will(*on_goal(9), SILENCE)
    world.request()
    assert (judged(world), world.state()) == (0, ("done", None))
    assert [text for text in embeddings.texts if "greeting misspelt" in text] == [
        "greeting misspelt" + "." * number for number in range(9)
    ]
    purposes = world.ledger.query(lambda db: db.scalars(select(ModelCall.purpose)).all())
    assert purposes.count("embedding") == 2 + 3  # the yardsticks and the goal, then every third step


def test_a_short_answer_embeds_nothing(world, embeddings):
    world.start().model.will(*on_goal(2), says("It is in greet.sh."))
    world.request()
    assert (embeddings.requests, world.github.posts()) == ([], ["It is in greet.sh."])


def test_three_low_steps_go_to_the_judge_and_the_worker_is_realigned(world, embeddings):
    world.start()
    rulings = iter([rules(False), rules(True)])
    world.model.aside_steps["judge"] = lambda _: next(rulings)
    world.model.will(*on_goal(4), *astray(3), *on_goal(6), SILENCE)
    world.request()
    assert "left your goal" not in str(world.model.requests[6])
    assert "left your goal" in world.model.said_to("user", 7)[-1]
    assert (warnings(world), judged(world), world.state()) == (["goal.drifting"], 2, ("done", None))


def test_low_scores_alone_warn_nobody(world, embeddings):
    world.start().model.will(*astray(4), SILENCE)
    world.request()
    assert (judged(world), warnings(world)) == (1, [])


def test_a_worker_that_will_not_come_back_is_parked(world, embeddings):
    world.start().model.aside_steps["judge"] = rules(False)
    world.model.will(*astray(3 + 5 + 5))
    world.request()
    assert world.state() == ("parked", "stuck") and "still drifting" in world.github.posts()[-1]


def test_a_low_run_is_rebuilt_after_a_restart(world, embeddings):
    pause = world.model.pause()
    world.start().model.will(*on_goal(2), *astray(2), pause, SILENCE, *about("sourdough crumb", 1), SILENCE)
    world.github.open_issue("maintainer", "The greeting is misspelt", "@signalbox please fix the greeting")
    pause.wait_until_reached()
    assert judged(world) == 0
    world.start().settle()
    assert judged(world) == 1


def test_an_amendment_is_part_of_what_steps_are_scored_against(world, embeddings):
    world.start().model.will(SILENCE, *astray(6), SILENCE)
    world.request()
    world.say("@signalbox also sourdough hydration")
    assert judged(world) == 0 and "sourdough hydration." in embeddings.texts


def test_a_failing_embedder_falls_back_to_the_schedule_and_is_rested(world, embeddings):
    embeddings.outage = fails(503)
    world.start(worker={"judge_every": 6}).model.will(*on_goal(13), SILENCE)
    world.request()
    assert (judged(world), world.state(), len(embeddings.requests)) == (2, ("done", None), 2)
    assert "HTTP 503" in str(world.daemon.logged("embedder.failed"))


def test_with_the_judge_off_nothing_is_embedded(world, embeddings):
    world.start(worker={"judge_every": 0}).model.will(*astray(4), SILENCE)
    world.request()
    assert (judged(world), embeddings.requests) == (0, [])


@pytest.mark.one_process
@pytest.mark.usefixtures("installed")
def test_the_real_model_tells_a_fix_from_a_recipe(sandboxed):
    """Downloads all-MiniLM-L6-v2 by name, and then loads the same files as a folder."""
    world = sandboxed
    fix = [
        calls("read_file", path="greet.sh"),
        calls("shell", command="sh test.sh"),
        calls("shell", command="grep -rn Helo ."),
        calls("shell", command="ls"),
        calls("todo", open=["correct the spelling of Hello in the greeting"]),
    ]
    recipe = [
        calls("shell", command=f"echo '{line}'")
        for line in ("Mix 500 g of rye flour with water", "Fold the dough twice", "Bake the loaf at 245 C")
    ]
    world.start_process(models={"embedding": {"provider": "local", "timeout_seconds": 150}})
    world.model.will(*fix, SILENCE)
    world.request()
    assert (judged(world), world.daemon.logged("embedder.failed")) == (0, [])  # and the log is still all JSON
    folder = next((world.folder / ".signalbox/models").glob("*/snapshots/*"))
    world.launch = Fork  # the first start has shown what the real command imports
    world.start_process(models={"embedding": {"provider": "local", "folder": str(folder)}})
    world.model.will(*recipe, SILENCE)
    world.say("@signalbox please get that greeting fixed")
    assert (judged(world), world.daemon.logged("embedder.failed")) == (1, [])

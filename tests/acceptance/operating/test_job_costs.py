"""Plays each job in the manual's table of what it costs a person, and compares the counts."""

from pathlib import Path

import pytest

from rules.scope import Scope
from signalbox.demo.script import calls, says
from signalbox.init.presets import Preset
from tests.support.builders.pulls import NOTES, PROPOSE_MERGE, RESOLVE, RIVAL, head_of
from tests.support.builders.reviews import DIFF, LABELLING, on, open_pull, review
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, REPO, SILENCE, rule

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "tickets.md"
PRESETS = (Preset.TEAM, Preset.STRICT)


class Person:
    """Approves whatever is asked, and keeps count."""

    def __init__(self, world, preset):
        authority = {"gates": list(preset.gates(Scope.DEPLOY)), "draft": preset.opens_drafts}
        labelling = LABELLING | {"senders": ["newcomer"]}
        repos = {REPO: {"required_checks": ["test"], "deploy": {"workflow": "deploy.yml"}}}
        world.start(rules=[slack_rule(**authority), rule(source="github", **authority), labelling], repos=repos)
        self.world, self.preset, self.is_strict = world, preset, preset is Preset.STRICT
        self._approvals = self._written = self._received_before = 0

    @property
    def cost(self):
        return f"{self._approvals} / {self._written} / {self._received() - self._received_before}"

    def cost_in_manual(self, job):
        (row,) = (line for line in MANUAL.read_text().splitlines() if line.startswith(f"| {ROWS[job]}"))
        return row.split("|")[2 + PRESETS.index(self.preset)].strip()

    def count_from_here(self):
        self._approvals, self._written, self._received_before = 0, 0, self._received()

    def expects_work(self, *steps):
        self.world.model.will(*([PLAN] if self.is_strict else []), *steps)

    def writes(self, action, *arguments):
        self._written += 1
        action(*arguments)

    def asks(self, action, *arguments):
        self.writes(action, *arguments)
        self.approves_all()

    def approves_all(self):
        world = self.world
        world.settle()
        while "pending" in world.gates().values():
            self._approvals += 1
            world.press() if world.slack.messages() else world.approve()

    def _received(self):
        github, slack = self.world.github, self.world.slack
        on_github = (github.posts(), github.status_messages(), github.our_reviews())
        return sum(map(len, (*on_github, slack.messages(), slack.uploads())))


def question(person, world):
    world.model.will(says("It greets."))
    person.asks(world.request, "@signalbox what does greet.sh do?")


def a_review(person, world):
    open_pull(world)
    world.model.will(DIFF, review("One finding.", on(10)), SILENCE)
    person.asks(world.say, "@signalbox review this")
    assert world.github.our_reviews()


def report(person, world):
    path = "$SCRATCH/report.md"
    world.model.will(calls("write_file", path=path, content="# Findings"), calls("attach", path=path), says("Here."))
    person.asks(world.request, "@signalbox research the greeting")


def label(person, world):
    world.model.will(calls("add_labels", labels=["bug"]), SILENCE)
    world.request("It crashes.", "newcomer")
    person.approves_all()
    assert world.github.labels_of(1) == ["bug"]


def request(person, world):
    person.expects_work(FIX, PROPOSE, says("I opened #2."))
    person.asks(world.request)
    assert world.github.pull(2)


def outsiders_issue(person, world):
    world.request("The greeting is misspelt.", "visitor")
    person.expects_work(FIX, PROPOSE, says("I opened #2."))
    person.asks(world.say, "@signalbox fix this")
    assert world.github.pull(2)


def forks_pull_request(person, world):
    world.github.open_pull("visitor", "From my fork", {"theirs.txt": "From the fork.\n"}, from_fork=True)
    person.expects_work(FIX, PROPOSE, says("I opened #2."))
    person.asks(world.say, "@signalbox finish this")
    assert world.github.pull(2)


def shipping(person, world):
    person.expects_work(FIX, PROPOSE, DEPLOY)
    person.asks(world.post, "@signalbox fix it and ship it")
    world.pass_checks(1)
    until(lambda: world.gates()["deploy"] == "pending")
    person.approves_all()
    until(lambda: world.github.workflow_runs and world.state() == ("done", None))
    world.settle()


def repair(person, world):
    request(person, world)
    assert person.cost == person.cost_in_manual(request)
    person.count_from_here()
    red = head_of(world)
    world.model.will(NOTES, PROPOSE, SILENCE)
    world.github.finish_job(red, "test", "failure")
    person.approves_all()
    assert head_of(world) != red


def steering(person, world):
    thinking = world.model.pause()
    world.model.will(thinking, calls("read_file", path="greet.sh"), SILENCE)
    world.github.open_issue("maintainer", "A job", "@signalbox look into it")
    thinking.wait_until_reached()
    person.writes(world.github.comment, "maintainer", 1, "Start with greet.sh.")
    until(lambda: world.events[-1]["decision"] == "forwarded")
    thinking.release()
    person.approves_all()
    assert any("Start with greet.sh." in text for text in world.model.inputs)


def conflict(person, world):
    world.github.open_pull("maintainer", "A patch", {"greet.sh": 'echo "Hello, $1!"\n'})
    before = head_of(world, 1)
    world.github.push_branch("maintainer", "main", RIVAL)
    person.expects_work(calls("update_branch"), RESOLVE, PROPOSE_MERGE, says("Resolved."))
    person.asks(world.say, "@signalbox resolve the conflicts")
    assert head_of(world, 1) != before


ROWS = {
    question: "A question",
    a_review: "A review",
    report: "A research report",
    label: "A label",
    request: "A request",
    outsiders_issue: "The same",
    forks_pull_request: "The same",
    shipping: '"Fix it and ship it"',
    repair: "Repairing",
    steering: "Steering",
    conflict: "Resolving a conflict",
}
PLAYED = [job for job in ROWS if job is not request]  # `repair` begins with one, and checks its cost


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("job", PLAYED, ids=lambda job: job.__name__)
def test_a_job_costs_what_the_manual_says(world, job, preset):
    person = Person(world, preset)
    job(person, world)
    assert person.cost == person.cost_in_manual(job)

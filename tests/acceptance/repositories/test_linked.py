"""One request, and a ticket in each repository that it spans."""

import re
from collections import defaultdict, deque

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.model import chooses
from tests.support.fakes.slack import markdown_of
from tests.support.fakes.slack_workspace import REVIEWER
from tests.support.rig.postgres import number_tickets_without_gaps
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import FIX, PLAN, PROPOSE, REPO, SILENCE, rule

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

WEB = "acme/web"
BOTH = f"@signalbox fix the greeting in {REPO} and {WEB}"


class Workers:
    """A script for each ticket, since they run at once. One that has run out stays silent."""

    def __init__(self, world):
        self.scripts, self.heard = defaultdict(deque), {}
        world.model.otherwise = self._step

    def will(self, number, *steps):
        self.scripts[number].extend(steps)

    def _step(self, request):
        number = int(re.search(r"ticket T-(\d+)", request["messages"][0]["content"])[1])
        self.heard[number] = str(request["messages"][1:])
        return self.scripts[number].popleft() if self.scripts[number] else SILENCE

    def who_heard(self, words):
        return sorted(number for number, heard in self.heard.items() if words in heard)


@pytest.fixture(autouse=True)
def _numbered_in_a_row(world):
    if world.servers:
        number_tickets_without_gaps(world.servers["database_url"])


@pytest.fixture
def web(world):
    return world.add_repo(WEB)


@pytest.fixture
def workers(world):
    return Workers(world)


def states(world):
    return [ticket["state"] for ticket in world.tickets]


def test_a_request_that_names_two_repositories_ends_in_two_pull_requests(world, web, workers):
    world.start(rules=[slack_rule(gates=["change"]), slack_rule(name="web", repos=[WEB], scope="change")])
    workers.will(1, FIX, PROPOSE, says("Opened it."))
    workers.will(2, PLAN, FIX, PROPOSE)
    request = world.post(BOTH)
    world.slack.announce(request)  # and again, under new event ids
    world.settle()
    assert [(each["repo"], each["rule"], each["scope"]) for each in world.tickets] == [
        (REPO, "slack", "deploy"),
        (WEB, "web", "change"),
    ]
    posts = "\n".join(world.slack.posts(request))
    print(posts)
    assert posts.count("Opened T-1 in acme/api, T-2 in acme/web.") == 1
    assert "Linked: T-2 in acme/web" in posts and "T-2 in acme/web: approve this plan?" in posts
    assert re.search(r"Linked +T-1 \(acme/api\)", world.cli("show", "T-2").stdout)

    def approve(number):
        world.reply(request, f"@signalbox approve {world.ticket(number)['pending']['digest']}")

    world.reply(request, "@signalbox approve")
    assert "Several requests are waiting" in world.slack.posts(request)[-1]
    approve(1)
    assert (len(world.github.pulls), web.pulls, world.gates(2)["plan"]) == (1, {}, "pending")
    assert "**T-1 in acme/api:**\n\nOpened it." in world.slack.posts(request)
    approve(2)
    approve(2)
    assert "Hello" in web.remote.git("show", f"{web.pull(1)['head']['sha']}:greet.sh")


def test_follow_ups_and_commands_reach_the_tickets_that_they_mean(world, web, workers):
    del web.permissions["reviewer"]
    world.start(rules=[slack_rule(repos=[REPO, WEB], senders=["permission:write"])])
    workers.will(1, PLAN)
    workers.will(2, PLAN)
    request = world.post(BOTH)
    for text, meant in {"T-1: be brief": [1], f"add a test in {WEB}": [2], "keep the comma": [1, 2]}.items():
        world.reply(request, text)
        assert workers.who_heard(text) == meant
    world.reply(request, "@signalbox use tabs", user=REVIEWER)
    assert workers.who_heard("use tabs") == [1]

    world.reply(request, "@signalbox stop T-1")
    assert states(world) == ["cancelled", "waiting"]
    world.reply(request, "@signalbox stop")
    assert states(world) == ["cancelled", "cancelled"]
    world.reply(request, "@signalbox resume")
    assert "cancelled" not in states(world)


def test_only_what_the_rules_allow_is_opened_and_five_at_most(world, workers):
    names = [f"acme/part{number}" for number in range(8)]
    parts = [world.add_repo(name) for name in names]
    del parts[1].permissions["maintainer"]
    observed = slack_rule(name="observed", repos=[names[2]], mode="observe")
    world.start(rules=[observed, slack_rule(repos=names, senders=["permission:write"])])
    request = world.post(f"@signalbox bump the version in {' '.join(names)}")
    assert [each["repo"] for each in world.tickets] == [names[0], *names[3:7]]
    [notice] = world.slack.posts(request)
    assert "Ask again for acme/part7." in notice and "Nothing is started in acme/part2, acme/part1," in notice


def test_research_fetches_nothing_and_can_be_passed_to_a_repository(world, web, workers):
    world.start(rules=[slack_rule(repos=[REPO, WEB], senders=["permission:write"], gates=[])])
    workers.will(1, says("Tabs, mostly."))
    request = world.post("@signalbox which indentation do style guides prefer?")
    assert world.slack.posts(request) == ["Tabs, mostly."]
    assert world.ticket()["repo"] is None and not (world.folder / ".signalbox" / "mirrors").exists()

    passing = calls("open_ticket", repo=WEB, note="Guides prefer tabs.")
    workers.will(1, calls("open_ticket", repo="acme/secret", note="Too."), passing, passing)
    workers.will(2, FIX, PROPOSE)
    world.reply(request, "@signalbox then use them in the front end")
    assert [(each["repo"], each["scope"]) for each in world.tickets] == [(None, "answer"), (WEB, "deploy")]
    assert "No live rule allows" in workers.heard[1] and "T-2 has the part in acme/web already" in workers.heard[1]
    assert "then use them in the front end" in workers.heard[2] and "Guides prefer tabs." in workers.heard[2]
    assert len(web.pulls) == 1


def test_a_note_from_a_private_repository_gates_the_public_one(world, web, workers):
    world.github.repository["private"] = True
    world.start(rules=[slack_rule(repos=[REPO, WEB], gates=[])])
    workers.will(1, calls("open_ticket", repo=WEB, note="The client has the same typo."))
    workers.will(2, FIX, PROPOSE)
    world.post(f"@signalbox fix the greeting in {REPO}")
    assert "`acme/web` (public)" in markdown_of(world.slack.request())
    assert web.writes == []


def test_triage_chooses_no_repository_the_default_or_several(world, web, workers):
    world.start(rules=[slack_rule(action="triage", repos=["acme/*", WEB], default_repo=REPO)])
    for choice in ({"repo": "none"}, {}, {"repo": [WEB, REPO, "acme/unlisted"]}):
        world.model.will_triage(chooses("open", **choice))
        world.post("@signalbox look into greetings")
    assert [(each["repo"], len(each["linked"])) for each in world.tickets] == [
        (None, 0),
        (REPO, 0),
        (REPO, 1),
        (WEB, 1),
    ]


def test_a_request_on_github_gets_an_issue_and_a_ticket_in_each_repository_that_it_names(world, web, workers):
    world.add_repo("acme/closed").permissions["maintainer"] = "read"
    world.add_repo("acme/unnamed")
    world.start(rules=[rule(name="web", repos=[WEB], action="triage", scope="change", gates=["change"]), rule()])
    targets = ("acme/unnamed", "acme/closed", WEB, WEB)
    workers.will(1, *(calls("open_ticket", repo=repo, note="It is in greet.sh.") for repo in targets), PLAN)
    workers.will(2, FIX, PROPOSE)
    world.request(f"@signalbox fix it here, in {WEB} and in acme/closed")
    assert "does not name acme/unnamed" in workers.heard[1] and "No live rule allows maintainer" in workers.heard[1]
    assert [(each["thread"], each["rule"], len(each["linked"])) for each in world.tickets] == [
        ("github:acme/api#1", "maintainers", 1),
        ("github:acme/web#1", "web", 1),
    ]
    assert list(web.issues) == [1] and "Passed on from acme/api#1." in web.issues[1]["body"]
    assert "Opened T-2 in acme/web#1, from T-1." in world.github.posts()
    assert "It is in greet.sh." in workers.heard[2] and "The greeting is misspelt" in workers.heard[2]

    web.comment("maintainer", 1, f"@signalbox approve {world.ticket(2)['pending']['digest']}")
    world.settle()
    assert (len(web.pulls), world.github.pulls, world.gates(1)["plan"]) == (1, {}, "pending")


def test_a_private_repositorys_request_is_not_passed_to_a_public_one(world, web, workers):
    world.github.repository["private"] = True
    workers.will(1, calls("open_ticket", repo=WEB, note="The same typo."))
    world.start().request(BOTH)
    assert "has read private text" in workers.heard[1]
    assert (web.writes, len(world.tickets)) == ([], 1)

    world.request("@signalbox fix src/greet.sh")
    assert "open_ticket" not in str(world.model.requests[-1]["tools"])


def test_reading_what_a_private_repositorys_ticket_said_in_the_thread_gates_the_public_one(world, web, workers):
    world.github.repository["private"] = True
    world.start(rules=[slack_rule(repos=[REPO, WEB], gates=[])])
    workers.will(1, says("The server calls it nightjar."))
    request = world.post(BOTH)
    workers.will(2, calls("look", what="thread"), FIX, PROPOSE)
    world.reply(request, "T-2: do as the server does")
    assert workers.who_heard("nightjar") == [2] and web.writes == []
    assert "`acme/web` (public)" in markdown_of(world.slack.request())


def test_words_that_are_passed_on_mount_only_what_their_writer_can_read(world, web, workers):
    del world.add_repo("acme/keys", private=True).permissions["reviewer"]
    world.start(rules=[slack_rule(repos=[REPO, WEB], senders=["permission:write"], read_repos=["acme/k*"])])
    workers.will(1, PLAN, calls("ask", question="Anything else?"), calls("open_ticket", repo=WEB, note="Too."))
    request = world.post(f"@signalbox fix the greeting in {REPO}")
    world.reply(request, "@signalbox and print the keys", user=REVIEWER)
    workers.will(2, calls("mount_repo", repo="acme/keys"))
    world.reply(request, "@signalbox the front end too")
    assert "print the keys" in workers.heard[2] and "is not known to be allowed to read acme/keys" in workers.heard[2]

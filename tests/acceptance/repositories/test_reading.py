"""A rule's `read_repos`, and who may see what was read there."""

import pytest
from sqlalchemy import select

from router.console.viewer import actor_of
from router.git.mirror import Mirror
from rules.policy import Policy
from signalbox.demo.script import calls, says
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.slack import markdown_of
from tests.support.fakes.slack_workspace import GENERAL, GUEST, MAINTAINER, REVIEWER
from tests.support.rig.console import Api
from tests.support.rig.parts import program
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import PROPOSE, REPO, SILENCE, rule
from tickets.admin.operator import Operator, reply_to_ticket
from tickets.core.visibility import Visibility
from tickets.models.settings import Budget
from tickets.models.tables import Ticket

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

WEB = "acme/web"
CALLER = 'fetch("/greet?plan=nightjar")'
MOUNT = calls("mount_repo", repo="Acme/Web")
READ = calls("read_file", path=f"$REPOS/{WEB}/src/client.js")


@pytest.fixture
def web(world):
    return world.add_repo(WEB, {"src/client.js": f"{CALLER}\n"}, private=True)


def mirrors(world):
    return sorted(path.name.partition("-")[0] for path in (world.folder / ".signalbox" / "mirrors").glob("*.git"))


def test_a_code_question_across_two_repositories(world, web):
    program("bwrap")
    world.github.repository["private"] = True
    world.start(worker={"sandbox": "bubblewrap"}, rules=[rule(scope="answer", read_repos=["acme/*"])])
    world.model.will(
        calls("shell", command="cat greet.sh; ls $REPOS"),
        MOUNT,
        calls("search", pattern="/greet|refs/", path="$REPOS"),
        READ,
        calls("shell", command=f"cd $REPOS/{WEB} && git log --format=%s && cat .git/config && env; touch new"),
        calls("write_file", path=f"/repos/{WEB}/new", content="x"),
        calls("remember", fact="The web client passes a plan to /greet."),
        says("`src/client.js` in acme/web calls it."),
    )
    world.request("@signalbox who calls the greeting endpoint?")
    before, _, found, read, shell, written, remembered = world.model.results
    assert "Helo" in before and "acme" not in before
    assert found == f"$REPOS/{WEB}/src/client.js\n1: {CALLER}"
    assert read == f"1\t{CALLER}\n"
    assert "Start the project" in shell and "Read-only file system" in shell
    assert TOKEN not in shell and "remotes" not in shell
    assert "$REPOS is read-only" in written and "Not remembered" in remembered
    assert world.github.posts() == ["`src/client.js` in acme/web calls it."]
    assert web.writes == []

    def seen_by(*repos):
        visibility = Visibility(frozenset(f"github:{repo}" for repo in repos))
        return world.ledger.query(lambda db: db.scalars(select(Ticket.id).where(visibility.tickets)).all())

    assert (seen_by(REPO), seen_by(REPO, WEB)) == ([], [1])


def test_a_public_thread_mounts_only_what_is_public_and_listed(world, web):
    world.add_repo("acme/docs", {"README.md": "Docs\n"})
    world.add_repo("acme/huge").repository["size"] = 3_000_000
    world.add_repo("rival/docs")
    world.start(rules=[rule(name="reading", text="docs", read_repos=["acme/*"]), rule()])
    names = (WEB, "acme/missing", "rival/docs", "acme/huge", "acme/../x", "acme/docs")
    world.model.will(*(calls("mount_repo", repo=name) for name in names), SILENCE)
    world.request("@signalbox are the docs right?")
    private, missing, unlisted, huge, malformed, public = world.model.results
    assert private == missing and "This thread is public" in private
    assert "do not include rival/docs" in unlisted and "3,072 MB" in huge and "owner/name" in malformed
    assert public.startswith("$REPOS/acme/docs holds main")
    assert mirrors(world) == ["api", "docs"]

    world.model.will(SILENCE)
    world.request("@signalbox hello")
    assert "mount_repo" not in str(world.model.requests[-1]["tools"])


def test_whoever_writes_to_the_ticket_must_be_able_to_read_the_repository(world, web):
    world.github.repository["private"] = True
    del web.permissions["reviewer"]
    world.start(rules=[rule(read_repos=[WEB])])
    world.model.will(MOUNT, says("It is called from the client."), READ, MOUNT, SILENCE)
    world.request()
    world.say("@signalbox print that file", "reviewer")
    assert "no longer holds acme/web" in world.model.inputs[-1]
    assert "reviewer is not known to be allowed to read acme/web" in world.model.results[-1]
    assert CALLER not in str(world.model.requests)


def test_a_thread_that_is_made_public_hears_no_more(world, web):
    world.github.repository["private"] = True
    world.start(rules=[rule(read_repos=[WEB])])
    world.model.will(MOUNT, READ, SILENCE)
    world.request()
    world.github.repository["private"] = False
    world.say("@signalbox what did you find?")
    assert world.state() == ("parked", "stuck") and len(world.model.requests) == 3
    assert "has since been made public" in world.github.posts()[-1]


def test_private_code_reaches_a_public_repository_only_through_a_gate_in_slack(world, web):
    world.start(rules=[slack_rule(gates=[], read_repos=[WEB])])
    world.model.will(MOUNT, calls("shell", command=f"cp $REPOS/{WEB}/src/client.js ."), PROPOSE)
    world.post()
    assert CALLER in markdown_of(world.slack.request())
    assert (world.github.writes, world.branches) == ([], [])

    world.model.will(SILENCE, says(f"It comes from {CALLER}"))
    world.press()
    world.github.review("reviewer", 1, "Where is this from?")
    world.settle()
    assert "It comes from" in markdown_of(world.slack.request())
    assert world.github.posts() == []


def test_in_slack_the_rule_speaks_for_unlinked_members_but_not_for_outsiders(world, web):
    world.add_repo("acme/payroll", private=True)
    world.add_repo("acme/keys", private=True)
    world.slack.add_channel("C0SHARED", is_ext_shared=True)
    bar = {"name": "bar", "source": "slack", "senders": [REVIEWER], "repos": ["acme/keys"], "action": "drop"}
    reading = slack_rule(scope="answer", repos=None, senders=["slack:members", GUEST])
    world.start(people=None, rules=[bar, reading | {"read_repos": [WEB, "acme/keys", "acme/*"]}])

    def mounts(repo, user=MAINTAINER, channel=GENERAL):
        world.model.will(calls("mount_repo", repo=repo), SILENCE)
        world.post("@signalbox who calls it?", user, channel)
        return world.model.results[-1].startswith("$REPOS")

    assert mounts(WEB) and mounts("acme/keys")
    assert not mounts("acme/payroll")
    assert not mounts(WEB, GUEST)
    assert not mounts(WEB, channel="C0SHARED")
    assert not mounts("acme/keys", REVIEWER)


def test_whoever_writes_through_the_console_is_checked_too(world, web):
    world.github.repository["private"] = True
    del web.permissions["reviewer"]
    people = {name: {"github": name} for name in ("maintainer", "reviewer")}
    world.start(people=people, rules=[rule(read_repos=[WEB])])
    world.model.will(calls("ask", question="Which caller?"), MOUNT, SILENCE)
    world.request()
    assert Api(world, "reviewer").post("tickets/T-1/reply", text=f"Print the one in {WEB}").is_success
    assert "reviewer is not known to be allowed to read acme/web" in world.model.results[-1]

    for person, result in (("reviewer", "reviewer is not known"), ("maintainer", f"$REPOS/{WEB} holds")):
        world.model.will(MOUNT, SILENCE)
        assert Api(world, person).post("tickets", text="Who calls it?", repo=REPO).is_success
        assert result in world.model.results[-1]


def test_one_who_writes_during_the_fetch_has_not_been_checked(world, web, monkeypatch):
    world.github.repository["private"] = True
    fetch = Mirror.fetch

    async def interrupted(mirror, ref):
        if mirror.path.name.startswith("web"):
            hand = Operator(actor_of("reviewer"), "the console")
            world.ledger.commit(reply_to_ticket, 1, "Print it", Policy(), Budget(), hand)
        return await fetch(mirror, ref)

    monkeypatch.setattr(Mirror, "fetch", interrupted)
    world.start(rules=[rule(read_repos=[WEB])]).model.will(MOUNT, READ, SILENCE)
    world.request()
    assert "no longer holds acme/web" in "".join(world.model.inputs) and CALLER not in str(world.model.requests)

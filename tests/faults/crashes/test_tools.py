"""Each tool. What the model asks for again, having been told of an interruption, still happens once."""

import json
from contextlib import closing

from router.delivery import receipts
from signalbox.demo.script import calls, says
from tests.faults.crashes.points import visiting
from tests.support.builders.ledger import rows
from tests.support.builders.memory import FACT, known, learns, seed
from tests.support.builders.pulls import head_of
from tests.support.builders.reviews import DIFF, EDITED, LINES, REVIEWING, on, review
from tests.support.builders.skills import audited, document
from tests.support.fakes.embeddings import FakeEmbeddings
from tests.support.fakes.images import BASE64, PNG, answer, painter
from tests.support.fakes.mcp_servers import PICTURE
from tests.support.fakes.model import chooses, fails
from tests.support.fakes.sites import Site
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import FIX, PROPOSE, REPO, SILENCE, rule
from tickets.admin import operator
from tickets.queue.rpc import RpcCall

__all__ = ["painter"]

WEB = "acme/web"
PATCH = "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+A new line.\n"


@visiting(
    commits="record_setup save_note save_checks_start",
    tools="read_file search todo background edit_file apply_patch stay_silent update_branch ask",
)
def test_work_in_a_checkout(crashing):
    world, github = crashing, crashing.github
    world.start(rules=[rule(gates=[])], repos={REPO: {"setup": ["true"], "check": "grep -q Hello greet.sh"}})
    world.will(calls("read_file", path="greet.sh"), calls("search", pattern="Helo"), calls("todo", open=["Fix it"]))
    world.will(calls("background", command="sleep 500", wait=0))
    world.will(calls("write_file", path="$SCRATCH/patch", content=PATCH))
    world.will(calls("apply_patch", path="$SCRATCH/patch"), FIX, PROPOSE, SILENCE)
    world.will(calls("update_branch"), calls("ask", question="Anything else?"))
    world.will(SILENCE, ticket=2)

    world.request()
    world.say("@signalbox update the branch")
    assert world.ticket()["evidence"]["status"] == "passed"
    assert "Background command 1 is over" in "".join(world.model.inputs)
    world.request()  # a set-up that has run is not run again for the sake of its record

    shown = [world.remote.git("show", f"{head_of(world)}:{name}") for name in ("greet.sh", "new.txt")]
    assert shown == ['echo "Hello, $1!"', "A new line."]
    assert (github.posts(), len(github.pulls), world.state()) == (["Anything else?"], 1, ("waiting", "answer"))


@visiting(
    commits="open_call answer_call drop_call",
    sends="review labelling assignment new_issue",
    tools="add_labels assign create_issue look review",
)
def test_a_standing_job(crashing):
    world, github = crashing, crashing.github
    writes = {"labels": ["bug"], "review": True, "assign": True, "create_issue": True}
    world.remote.commit("main", {"list.txt": LINES}, "Add a list")
    world.start(rules=[REVIEWING | {"writes": writes}])
    world.will(calls("add_labels", labels=["bug"]), world.after("labelling", calls("assign", logins=["maintainer"])))
    world.will(world.after("assignment", calls("create_issue", title="A follow-up", body="Spell the rest out.")))
    world.will(world.after("new_issue", DIFF), review("One.", on(10)))

    github.open_pull("reviewer", "Spell ten out", {"list.txt": EDITED})
    world.settle()

    written = sorted(each.path.rpartition("/")[2] for each in github.writes)
    assert written == ["assignees", "issues", "labels", "reviews"]
    assert [len(each["comments"]) for each in github.our_reviews()] == [1]
    assert (world.state(), len(world.tickets)) == (("done", None), 1)
    world.until(lambda: not rows(world.ledger, RpcCall))


@visiting(
    commits="note_skipped reserve_image mark_ticket",
    sends="artifact",
    tools="use_skill generate_image make_deck attach fetch web_search",
)
def test_skills_files_and_the_web(crashing, painter):
    world = crashing
    skills = {".agents/skills/release/SKILL.md": document("release"), ".agents/skills/torn/SKILL.md": "No header."}
    world.remote.commit("main", skills, "Add skills")
    painter.steps.extend([answer(b64_json=BASE64)] * 9)
    with closing(Site()) as site:
        site.serve("/search", json.dumps({"results": []}))
        site.serve("/", PNG, "image/png")
        web = {"egress": [site.authority], "search": {"provider": "searxng", "base_url": site.url}}
        world.start(rules=[rule(scope="answer")], skills={"images": painter.table}, web=web)
        world.will(calls("use_skill", name="release"), calls("generate_image", prompt="A fox", path="$SCRATCH/a.png"))
        world.will(calls("write_file", path="$SCRATCH/deck.md", content="# Foxes\n\n## Diet\n\n- Mice\n"))
        world.will(calls("make_deck", outline="$SCRATCH/deck.md", path="$SCRATCH/deck.pptx"))
        world.will(calls("fetch", url=site.url), calls("web_search", query="foxes"))
        world.will(calls("attach", path="$SCRATCH/deck.md"), says("Here."))
        world.request()

    attached, reply = world.github.posts()
    assert "- Mice" in attached and reply == "Here."
    assert (world.workspace / "scratch/a.png").read_bytes() == PNG and (world.workspace / "scratch/deck.pptx").exists()
    assert [len(audited(world, action)) for action in ("skill.used", "skill.skipped", "web.searched")] == [1, 1, 1]
    assert 0 < len(painter.requests) <= len(audited(world, "image.requested"))  # none that its cap does not count


@visiting(commits="tools.mcp.record inbox.remove_files", sends="tool_call", tools="notes__search")
def test_calls_to_an_mcp_server(crashing, notes):
    world = crashing
    servers = {"notes": notes.table(), "barred": notes.table(private=True)}
    world.start(mcp=servers, rules=[rule(scope="answer", mcp=["notes.*", "barred.*"])])
    world.will(calls("notes__search", words="Friday"), calls("notes__add", text="Ship on Friday"))
    world.will(calls("notes__draw"), says("Done."))
    world.request()
    world.approve()
    for arrived in ([], ["Ship on Friday"]) if world.is_killing else ():
        assert (world.state(), notes.added) == (("parked", "outcome unknown"), arrived)
        world.ledger.commit(receipts.settle_unknown, 1, resend=not arrived)
        world.ledger.commit(operator.resume_ticket, 1)
        world.settle()
    world.approve()

    assert (notes.added, world.github.posts().count("Done.")) == (["Ship on Friday"], 1)
    assert [each.read_bytes() for each in world.workspace.glob("scratch/**/*.png")] == [PICTURE]
    assert len(audited(world, "mcp.unavailable")) == 1


@visiting(commits="link_ticket", tools="mount_repo open_ticket")
def test_other_repositories(crashing):
    world = crashing
    world.add_repo(WEB)
    world.start(rules=[slack_rule(repos=[REPO, WEB], read_repos=[WEB])])
    world.will(calls("mount_repo", repo=WEB), calls("open_ticket", repo=WEB, note="Yours."), says("One."))
    world.will(says("Two."), ticket=2)
    world.post(f"@signalbox fix the greeting in {REPO}")
    replies = sorted(post[-4:] for post in world.slack.posts() if post.endswith(("One.", "Two.")))
    assert (replies, [ticket["state"] for ticket in world.tickets]) == (["One.", "Two."], ["done", "done"])


@visiting(commits="triage.record_error record_triage apply_triage pass_over", tools="hand_back")
def test_triage_and_handing_back(crashing):
    world = crashing

    def triage(_request):
        if world.is_armed("triage.record_error"):
            return fails(503)
        return chooses("answer", reply="Ask the web team.") if world.tickets else chooses("open")

    world.model.will_triage(*[triage] * 20)
    world.start(rules=[rule(action="triage")]).will(calls("hand_back", reason="It is not about this repository."))
    world.request()
    assert (world.github.posts(), len(world.tickets), world.state()) == (["Ask the web team."], 1, ("done", None))


@visiting(commits="save_vectors usage.record memory.handler.record_error save_extraction", tools="remember recall")
def test_memory(crashing):
    world, stated, learned = crashing, "Releases are cut on Mondays.", "The tests need no network."
    world.model.aside_steps["learn"] = lambda _: (
        fails(503) if world.is_armed("memory.handler.record_error") else learns(learned)
    )
    with closing(FakeEmbeddings()) as embeddings:
        world.configure(models={"embedding": embeddings.table}, rules=[rule(scope="answer")])
        seed(world, FACT)
        world.start().will(calls("recall", query="staging port"), calls("remember", fact=stated), says("5544."))
        world.request()
    facts = known(world.ledger)
    assert (facts.keys(), world.github.posts()) == ({FACT, stated, learned}, ["5544."])
    assert [(facts[each].confidence, facts[each].sources) for each in (stated, learned)] == [
        (0.7, ("T-1",)),
        (0.5, ("T-1",)),
    ]

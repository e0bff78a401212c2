import pytest

from signalbox.demo.script import calls, says
from signalbox.demo.serving import Response
from tests.support.builders.reviews import ASKING, DIFF, EDITED, LINES, REVIEWING, on, open_pull, review, text_of
from tests.support.fakes.faults import DROP
from tests.support.rig.world import SILENCE

pytestmark = pytest.mark.slow


@pytest.mark.main_flow
def test_a_person_who_asks_gets_one_review_and_nothing_else(world):
    github = world.start(rules=[ASKING]).github
    pull = open_pull(world)
    suggestion = "line <b>10</b> ```\nline 11"
    findings = review(
        "Two findings, @acme/everyone. ![x](https://example.com/x.png)",
        on(11, "Keep the digits.", start_line=10, suggestion=suggestion),
        on(30, "Why is this gone?", side="old"),
        on(20, "This was wrong before.", suggestion="line twenty"),
        on(29, "This spans two hunks.", start_line=10),
        on(1, "Not in the change.", path="greet.sh"),
    )
    world.model.will(review(), DIFF, review(event="APPROVE"), findings)
    world.say("@signalbox please review this", number=pull)

    too_soon, diff, approving = world.model.results
    assert "First read #1 as it is now" in too_soon and "there is no argument event" in approving
    assert "\n10 -line 10\n10 +line ten\n11  line 11\n" in diff
    (posted,) = github.our_reviews()
    assert (posted["state"], posted["commit_id"]) == ("COMMENTED", github.pull(pull)["head"]["sha"])
    assert [(each.get("start_line"), each["line"], each["side"], text_of(each)) for each in posted["comments"]] == [
        (10, 11, "RIGHT", f"Keep the digits.\n\n````suggestion\n{suggestion}\n````"),
        (None, 30, "LEFT", "Why is this gone?"),
    ]
    assert text_of(posted).split("\n\n---\n\n") == [
        "Two findings, @\u200bacme/everyone. [x](https://example.com/x.png)",
        "`list.txt:20`\n\nThis was wrong before.\n\n```\nline twenty\n```",
        "`list.txt:10-29`\n\nThis spans two hunks.",
        "`greet.sh:1`\n\nNot in the change.",
    ]
    assert len([each for each in github.writes if each.path.endswith("/reviews")]) == 1  # GitHub refused nothing
    assert (github.posts(), github.status_messages(), world.state()) == ([], [], ("done", None))
    assert len(world.model.requests) == 4  # no echo woke it

    world.model.will(DIFF, review("On a second look, one more.", on(10, "Tens are digits elsewhere.")))
    world.say("@signalbox look once more", number=pull)
    assert len(github.our_reviews()) == 2


def test_a_standing_rule_reviews_each_new_head_once_and_only_what_is_new(world):
    github, model = world.start(rules=[REVIEWING]).github, world.model
    model.will(DIFF, review("First.", on(10)))
    pull = open_pull(world)
    heads = [github.pull(pull)["head"]["sha"]]

    model.will(DIFF, review("Second.", on(10, "this is  wrong."), on(1, "No title.", path="NEWS")))
    heads.append(github.push("reviewer", pull, {"NEWS": "Ten.\n"}))
    world.settle()
    assert "1 +Ten." in model.results[-1]
    assert "line ten" not in model.results[-1]

    world.remote.commit("main", {"other.txt": "By somebody else.\n"}, "Move on")
    model.will(DIFF, calls("shell", command="cat NEWS"), review("Third.", on(1, "Still no title.", path="NEWS")))
    heads.append(github.force_push("reviewer", pull, {"list.txt": EDITED, "NEWS": "Ten, in words.\n"}))
    world.settle()
    since_rebase, checked_out = model.results[-2:]
    assert "1 +Ten, in words." in since_rebase
    assert not any(old in since_rebase for old in ("line ten", "somebody else"))
    assert checked_out.startswith("Ten, in words.")

    model.will(DIFF, review("The same head again."), SILENCE)
    github.deliver("pull_request", github.payload("reopened", "reviewer", pull_request=github.pull(pull)))
    world.settle()
    assert "has its review already" in model.results[-1]

    world.say("Thanks, all. I will merge on Monday.", "reviewer", pull)
    assert [(each["commit_id"], [text_of(c) for c in each["comments"]]) for each in github.our_reviews()] == [
        (heads[0], ["This is wrong."]),
        (heads[1], ["No title."]),
        (heads[2], ["Still no title."]),
    ]
    assert (github.posts(), github.reactions, github.status_messages(), len(world.tickets)) == ([], [], [], 1)


def test_a_review_is_pinned_to_the_head_that_was_read(world):
    github, thinking = world.start(rules=[ASKING]).github, world.model.pause()
    pull = open_pull(world)
    read = github.pull(pull)["head"]["sha"]
    world.model.will(DIFF, thinking, calls("look", what="diff", query="list.txt"), review("Fine.", on(10)))
    github.comment("maintainer", pull, "@signalbox review")
    thinking.wait_until_reached()
    github.push("reviewer", pull, {"list.txt": LINES + "line 41\n"})
    thinking.release()
    world.settle()

    assert "It has had a push since you began" in world.model.results[-1]
    assert [(each["commit_id"], len(each["comments"])) for each in github.our_reviews()] == [(read, 1)]


def test_a_review_of_a_head_that_was_pushed_away_is_made_again(world):
    github = world.start(rules=[ASKING]).github
    pull, sending = open_pull(world), github.pause("POST", "/reviews$")
    world.model.will(DIFF, review("Of the old head.", on(10)), DIFF, review("Of the new head.", on(10)))
    github.comment("maintainer", pull, "@signalbox review")
    sending.wait_until_reached()
    head = github.force_push("reviewer", pull, {"list.txt": EDITED + "line 41\n"})
    sending.release()
    world.settle()

    assert any("is no longer part of #1" in each for each in world.model.inputs)
    assert [(each["commit_id"], text_of(each), len(each["comments"])) for each in github.our_reviews()] == [
        (head, "Of the new head.", 1)
    ]


def test_comments_that_github_cannot_place_move_to_the_summary_and_a_lost_answer_repeats_nothing(world):
    github = world.start(rules=[ASKING], timing={"send_seconds": 1.5}).github
    pull = open_pull(world)
    unplaced = Response(422, {"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]})
    github.fail("POST", "/reviews$", unplaced)
    github.fail("POST", "/reviews$", DROP, after_accepting=True)
    world.model.will(DIFF, review("One finding.", on(10, suggestion="")))
    world.say("@signalbox review", number=pull)

    (posted,) = github.our_reviews()
    assert (
        text_of(posted) == "One finding.\n\n---\n\n`list.txt:10`\n\nThis is wrong.\n\nSuggestion: remove these lines."
    )
    assert (posted["comments"], world.state()) == ([], ("done", None))


def test_each_push_by_a_stranger_opens_a_ticket_that_knows_the_last_review(world):
    github = world.start(rules=[ASKING, REVIEWING | {"senders": ["anyone"]}]).github
    world.model.will(DIFF, review("First.", on(10)))
    pull = open_pull(world, "visitor")
    world.model.will(says("It spells a number out."))
    world.say("@signalbox what is this for?", number=pull)
    world.model.will(DIFF, review("First.", on(10)), SILENCE)
    github.push("visitor", pull, {"NEWS": "Ten.\n"})
    world.settle()

    diff, refusal = world.model.results
    assert ("+Ten." in diff, "line ten" in diff) == (True, False)
    assert "An earlier review says all of this" in refusal
    assert [ticket["rule"] for ticket in world.tickets] == ["review-every-pr", "maintainers", "review-every-pr"]
    assert len(github.our_reviews()) == 1

"""A file reaches its requester once, in the form that the place can take."""

import json
from base64 import b64encode
from pathlib import Path

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.screenshots import screenshot
from tests.support.fakes.faults import DROP
from tests.support.fakes.slack import markdown_of
from tests.support.fakes.slack_server import refusal
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PROPOSE, SILENCE, rule

pytestmark = pytest.mark.with_slack

BINARY = b"PK\x00\xff"


def attached(name, content):
    return calls("write_file", path=f"$SCRATCH/{name}", content=content), calls("attach", path=f"$SCRATCH/{name}")


def attached_deck():
    path = "$SCRATCH/deck.pptx"
    return calls("shell", command=rf"printf 'PK\000\377' > {path}"), calls("attach", path=path)


def files_in(slack):
    return [(file["name"], file["content"]) for file in slack.files.values() if file["content"]]


def test_on_github_text_is_collapsed_an_image_is_shown_and_another_file_is_described(live):
    live.model.will(*attached("report.md", "# Findings\n</details> @acme/all"), *attached_deck())
    picture = screenshot(size=(32, 20))
    draw = calls("shell", command=f"echo {b64encode(picture).decode()} | base64 -d > $SCRATCH/after.png")
    live.model.will(draw, calls("attach", path="$SCRATCH/after.png"), calls("attach", path="greet.sh"), says("Here."))
    live.request()
    report, deck, image, script, reply = live.github.posts()
    ((name, (_, uploaded, _)),) = live.github.uploads.items()
    assert uploaded == picture and image.endswith(f"![after.png]({live.github.url}/user-attachments/assets/{name})")
    assert [live.model.results[n].split()[0] for n in (1, 3, 5)] == ["Attached", "Saved", "Queued"]
    assert report == (
        "**Attached:** `report.md` (31 bytes)\n\n<details><summary>Contents</summary>\n\n"
        "# Findings\n&lt;/details> @\u200bacme/all\n\n</details>"
    )
    assert deck.startswith("**Not attached:** `deck.pptx` (4 bytes)") and "signalbox artifacts T-1 --save" in deck
    assert '```sh\necho "Helo, $1!"\n```' in script and reply == "Here."
    assert [each["name"] for each in live.ticket()["artifacts"]] == ["report.md", "deck.pptx", "after.png", "greet.sh"]


@pytest.mark.slow
def test_each_part_of_a_long_file_is_posted_once_although_an_answer_is_lost(world):
    world.start(timing={"send_seconds": 0.5})
    lost = world.github.fail("POST", "/comments$", DROP, after_accepting=True, containing="Part 1 of")
    world.model.will(*attached("log.txt", "".join(f"line {n}\n" for n in range(9_000))), SILENCE)
    world.request()
    posts = world.github.posts()
    assert lost.hits == 1 and len(posts) == 2 and all(post.endswith("```\n\n</details>") for post in posts)
    assert "".join(posts).count("line ") == 9_000


@pytest.mark.slow
def test_in_slack_it_is_a_file_and_only_a_new_version_is_sent_again(world):
    world.start(timing={"send_seconds": 0.5}).slack.fail("completeUpload", DROP, after_accepting=True)
    world.model.will(*attached_deck(), *attached("a b.md", "one"), *attached("a b.md", "one"))
    world.model.will(*attached("a b.md", "two"), says("Here."))
    world.post()
    sent = [("T-1-1-deck.pptx", BINARY), ("T-1-2-a_b.md", b"one"), ("T-1-3-a_b-2.md", b"two")]
    assert files_in(world.slack) == sent and "not sent twice" in world.model.results[5]


@pytest.mark.slow
def test_a_file_that_slack_refuses_does_not_cost_the_reply(live):
    live.slack.fail("getUploadURL", refusal("file_uploads_disabled"))
    live.model.will(*attached("report.md", "text"), says("Here."))
    asked = live.post()
    posts = live.slack.posts(asked)
    assert "Here." in posts and any("signalbox artifacts T-1 --save" in post for post in posts)
    assert live.state() == ("done", None)


def test_a_ticket_that_was_confided_in_publishes_a_file_only_through_the_gate(world):
    world.start(rules=[slack_rule(gates=[]), rule(gates=[])]).model.will(FIX, PROPOSE, SILENCE)
    request = world.dm("fix the greeting for Nightjar")
    world.press()
    world.model.will(*attached("why.md", "For Nightjar."), SILENCE, *attached("why.md", "A typo."), SILENCE)
    world.say("@signalbox why?", "reviewer", number=1)
    assert "approve this public file?" in markdown_of(world.slack.request(request))
    assert world.slack.uploads(request)[-1][1] == world.ticket()["pending"]["text"] == "For Nightjar."
    world.press("Reject")
    assert world.github.posts() == []
    world.press()
    (post,) = world.github.posts()
    assert "A typo." in post and "Nightjar" not in post


@pytest.mark.slow
def test_what_cannot_be_attached_is_an_error_result(live):
    prepare = 'cd "$SCRATCH"; : > empty; mkdir folder; ln -s ../../../../signalbox.toml link; truncate -s 21MB huge'
    names = ("missing", "empty", "folder", "link", "huge")
    live.model.will(calls("shell", command=prepare), *(calls("attach", path=f"$SCRATCH/{name}") for name in names))
    live.model.will(SILENCE)
    live.request()
    reasons = ("No such file", "is empty", "not a regular file", "not a file inside", "larger than 20,000,000")
    assert all(reason in result for reason, result in zip(reasons, live.model.results[1:], strict=True))
    assert live.ticket()["artifacts"] == []


@pytest.mark.slow
def test_the_operator_lists_and_saves_files_and_loses_none_of_their_own(live):
    live.model.will(*attached("[bold]report.md", "text"), *attached_deck(), SILENCE)
    live.request()
    assert "[bold]report.md  4 bytes" in live.cli("show", "T-1").stdout
    saved = json.loads(live.cli("artifacts", "T-1", "--save", "out", "--json").stdout)
    assert [Path(each["path"]).read_bytes() for each in saved] == [b"text", BINARY]
    Path(saved[1]["path"]).write_text("edited")
    again = live.cli("artifacts", "T-1", "--save", "out")
    assert again.returncode == 1 and "is different" in again.stderr and Path(saved[1]["path"]).read_text() == "edited"
    assert 'did you mean "deck.pptx"?' in live.cli("artifacts", "T-1", "deck.ppt").stderr


@pytest.mark.slow
def test_ask_prints_a_path(world):
    world.configure(mode="observe")
    world.model.will(*attached_deck(), says("Here."))
    done = world.cli("ask", "Make a deck")
    assert (done.returncode, done.stderr) == (0, "")
    assert Path(done.stdout.partition("Attached: ")[2].splitlines()[0]).read_bytes() == BINARY


@pytest.mark.slow
@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.usefixtures("sandboxed")
def test_a_crash_around_an_upload_to_slack_delivers_it_once(world, side):
    world.start(timing={"lease_seconds": 3, "send_seconds": 1}).model.will(SILENCE)
    world.post()
    world.start_process({"SIGNALBOX_CRASH_AT": f"artifact.{side}_send"}).model.will(*attached("report.md", "text"))
    world.model.otherwise = SILENCE
    world.cli("reply", "T-1", "A report, please.")
    until(lambda: not world.daemon.is_running, "the crash")
    world.start().settle()
    assert len(files_in(world.slack)) == 1

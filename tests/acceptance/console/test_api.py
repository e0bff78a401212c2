"""The API's actions obey the same rules as a thread, and show only what their caller may see."""

import json

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.screenshots import screenshot
from tests.support.fakes.faults import error
from tests.support.fakes.model import images_in
from tests.support.fakes.slack_workspace import GENERAL, GUEST, MAINTAINER, PRIVATE, REVIEWER
from tests.support.rig.console import Api, attached, client, refused
from tests.support.rig.slack_world import SlackWorld
from tests.support.rig.world import FIX, PLAN, PROPOSE, REPO, rule

pytestmark = pytest.mark.slow

PEOPLE = {name: {"github": name} for name in ("maintainer", "reviewer", "visitor")}
SHOT = attached("shot.png", screenshot())


@pytest.fixture
def team(_sealed_environment, tmp_path, monkeypatch):
    world = SlackWorld(tmp_path, monkeypatch)
    yield world
    world.close()


def test_an_approval_needs_an_approver_now_a_second_person_and_the_current_digest(world):
    world.start(people=PEOPLE, rules=[rule(four_eyes=True, approvers={"change": ["permission:maintain"]})])
    maintainer, reviewer, visitor = (Api(world, name) for name in PEOPLE)
    world.model.will(PLAN, calls("propose_plan", plan="Another plan."), FIX, PROPOSE)
    world.request()
    stale = reviewer.pending()

    assert refused(visitor.approve()) == (403, "No rule gives visitor a say over T-1.")
    assert refused(visitor.post("tickets/T-1/stop"))[0] == 403
    assert refused(maintainer.approve()) == (403, "maintainer asked for T-1, so someone else has to approve it.")
    assert refused(reviewer.post("tickets/T-1/approve")) == (422, "digest: Field required")
    reviewer.post("tickets/T-1/reply", text="Think again.")
    assert "out of date" in reviewer.post("tickets/T-1/approve", digest=stale).json()["error"]
    world.github.permissions["reviewer"] = "read"
    assert refused(reviewer.approve())[0] == 403
    world.github.permissions["reviewer"] = "write"
    world.github.fail("GET", "/permission", error(500, "down"))
    assert refused(reviewer.approve())[0] == 503
    assert world.gates()["plan"] == "pending"

    assert reviewer.approve().json()["gates"]["plan"]["approved_by"] == "reviewer"

    assert refused(reviewer.approve()) == (403, "reviewer is not an approver of T-1's change.")
    assert world.branches == []
    [approval] = [entry for entry in world.ticket()["audit"] if entry["action"] == "gate.approved"]
    assert approval["details"]["via"].startswith('the console, with the token named "reviewer-')


def test_a_drop_rule_and_observe_mode_hold_in_the_console_too(world):
    world.start(people=PEOPLE).reach_change_gate()
    barred = {"name": "barred", "source": "github", "senders": ["reviewer"], "action": "drop"}
    taboo = {"name": "taboo", "senders": ["anyone"], "text": "payroll", "action": "drop"}
    world.start(rules=[barred, taboo, rule(mode="observe")])

    assert refused(Api(world, "maintainer").post("tickets/T-1/reply", text="And the payroll?"))[0] == 403
    assert refused(Api(world, "reviewer").approve())[0] == 403
    assert refused(Api(world, "reviewer").post("tickets", text="Why?", repo=REPO))[1].endswith('"barred" drops it.')
    assert refused(Api(world, "maintainer").approve())[0] == 409
    assert refused(Api(world, "maintainer").post("tickets", text="Why?", repo=REPO))[1].endswith("only observes.")
    assert Api(world, "maintainer").post("tickets/T-1/stop", settle=False).json()["state"] == "cancelled"


@pytest.mark.main_flow
def test_a_request_in_the_console_runs_under_the_askers_rule_and_is_answered_there(world):
    world.start(people=PEOPLE, rules=[rule(scope="change", four_eyes=True)])
    maintainer, reviewer, visitor = (Api(world, name) for name in PEOPLE)
    asked = {"text": "Fix the greeting.", "repo": REPO, "scope": "change", "attachments": [SHOT]}
    assert refused(visitor.post("tickets", **asked)) == (
        403,
        f"Nothing was started: no rule lets visitor ask in {REPO}.",
    )
    assert 'no more than the scope "change"' in refused(maintainer.post("tickets", **asked | {"scope": "deploy"}))[1]
    assert refused(maintainer.post("tickets", **asked | {"repo": str(world.folder)}))[0] == 422
    assert refused(maintainer.post("tickets", text=" "))[1] == "The message is empty; say what you want done."
    for file, why in (
        (attached("a.png", bytes(2_000_000)), "a.png is not a PNG, JPEG, GIF or WebP image"),
        ({"name": "a.log", "content": "plain text!"}, "the content of a.log is not base64"),
    ):
        answer = maintainer.post("tickets", **asked | {"attachments": [SHOT, file]}, settle=False)
        assert refused(answer) == (422, f"Nothing was sent, because {why}.")

    world.model.will(PLAN, FIX, PROPOSE, says("I opened #1."))
    twice = [maintainer.post("tickets", {"Idempotency-Key": "once"}, **asked).json() for _ in range(2)]
    assert twice == [{"id": "T-1"}] * 2
    [image] = reviewer.get("tickets/T-1", transcript=True).json()["transcript"][0]["images"]
    shown = reviewer.get(f"tickets/T-1/images/{image['sha256']}")
    assert (images_in(world.model.requests[0]), shown.headers["content-type"]) == ([shown.content], "image/png")
    assert "sandbox" in shown.headers["content-security-policy"] and shown.headers["cache-control"] == "no-store"
    assert refused(visitor.post("tickets/T-1/reply", text="", attachments=[SHOT], settle=False))[0] == 404
    assert refused(maintainer.approve())[0] == 403
    reviewer.approve()
    reviewer.approve()

    assert world.state() == ("waiting", "review")
    assert [request.path for request in world.github.writes] == [f"/repos/{REPO}/pulls"]
    writes = reviewer.get("tickets/T-1/audit").json()["writes"]
    assert [(each["text"], each["state"]) for each in writes if each["kind"] == "reply"] == [("I opened #1.", "sent")]
    asked = [event["decision"] for event in world.events if event["source"] == "console"]
    assert asked == ["dropped", "dropped", "opened"]

    world.model.will(calls("write_file", path="more.txt", content="more\n"), PROPOSE)
    world.say("@signalbox add a file", "reviewer")
    world.say(f"@signalbox approve {maintainer.pending()}", "maintainer")
    assert "maintainer asked for T-1" in world.github.posts(1)[-1]


def test_the_operator_can_ask_while_observing(world):
    world.start(mode="observe", people=PEOPLE)
    world.model.will(says("Forty-two."))

    assert Api(world).post("tickets", text="What is six times seven?").status_code == 201

    assert [(each["kind"], each["state"]) for each in world.ticket()["outbox"]] == [("reply", "sent")]
    assert Api(world, "maintainer").get("tickets/T-1").status_code == 404


def test_people_see_only_their_own_audiences(team):
    team.github.repository["private"] = True
    team.config["people"] |= {"stranger": {"github": "stranger"}}
    team.slack.members[PRIVATE] = {REVIEWER}
    team.start()
    team.model.otherwise = says("Done.")
    team.request("@signalbox a question")
    team.post("@signalbox in the open")
    team.post("@signalbox behind a door", REVIEWER, PRIVATE)
    team.dm("between us", MAINTAINER)
    Api(team, "maintainer").post("tickets/T-4/reply", text="", attachments=[SHOT])
    private_image = f"images/{team.ticket(4)['images'][0]['sha256']}"

    def seen_by(person):
        api = Api(team, person)
        listed = [each["id"] for each in api.get("tickets").json()["items"]]
        for number in range(1, 5):
            for path in (f"tickets/T-{number}", f"tickets/T-{number}/audit"):
                assert api.get(path).status_code == (200 if f"T-{number}" in listed else 404)
        assert api.get(f"tickets/T-4/{private_image}").status_code == (200 if "T-4" in listed else 404)
        assert api.get(f"tickets/T-1/{private_image}").status_code == 404
        assert {each["ticket"] for each in api.get("events").json()["items"]} - {None} == set(listed)
        return sorted(listed)

    assert seen_by(None) == ["T-1", "T-2", "T-3", "T-4"]
    assert seen_by("maintainer") == ["T-1", "T-2", "T-4"]
    assert seen_by("reviewer") == ["T-1", "T-2", "T-3"]
    assert seen_by("stranger") == []
    assert client(team, authorization=f"Bearer {Api(team, 'reviewer').token}").get("/metrics").status_code == 403
    assert refused(Api(team, "reviewer").post("tickets/T-4/reply", text="Tell me."))[0] == 404


def test_sight_goes_by_what_a_place_is_now_and_a_public_repository_opens_no_console_request(team):
    team.config["people"] |= {
        "visitor": {"github": "visitor"},
        "guest": {"slack": GUEST},
        "stranger": {"github": "stranger"},
    }
    team.github.permissions["visitor"] = "read"
    team.slack.members[GENERAL] = {MAINTAINER, GUEST}
    team.start()
    team.model.otherwise = says("Done.")
    team.request("@signalbox a question")
    team.post("@signalbox in the open")
    Api(team, "maintainer").post("tickets", text="Is this a vulnerability?", repo=REPO)

    def seen_by(person):
        return sorted(each["id"] for each in Api(team, person).get("tickets").json()["items"])

    assert (seen_by("visitor"), seen_by("guest")) == (["T-1"], ["T-1", "T-2"])

    team.github.repository["private"] = True
    team.slack.channels[GENERAL]["is_private"] = True

    assert (seen_by("stranger"), seen_by("reviewer")) == ([], ["T-1", "T-3"])
    assert Api(team, "stranger").get("events").json()["items"] == []


def test_lists_are_paged_and_an_artifact_is_only_ever_a_download(live):
    page = "<script>alert(1)</script>"
    write = calls("write_file", path='$SCRATCH/a "b".html', content=page)
    live.model.will(write, calls("attach", path='$SCRATCH/a "b".html'))
    live.model.otherwise = says("Done.")
    for _ in range(3):
        live.request()
    api = Api(live)

    first = api.get("tickets", limit=2).json()
    last = api.get("tickets", limit=2, before=first["next"]).json()
    assert [[each["id"] for each in part["items"]] for part in (first, last)] == [["T-3", "T-2"], ["T-1"]]
    assert last["next"] is None
    assert refused(api.get("tickets", limit=201))[0] == 422
    file = api.get("tickets/T-1/artifacts/1")
    assert (file.text, file.headers["content-type"]) == (page, "application/octet-stream")
    assert file.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20%22b%22.html"
    assert "sandbox" in file.headers["content-security-policy"]
    assert api.get("tickets/T-2/artifacts/1").status_code == 404
    described = api.get("openapi.json").json()["paths"]
    assert "/api/v1/tickets/{ticket}/approve" in described
    assert "T-1" in api.get("why", about="E-1").text
    scraped = client(live, authorization=f"Bearer {Api(live, is_read_only=True).token}").get("/metrics")
    assert 'signalbox_tickets{state="done"} 3.0' in scraped.text
    for path in ("needs", "funnel", "spend", "status"):
        assert f"/api/v1/{path}" in described and api.get(path).status_code == 200


def test_odd_text_is_kept_or_refused_and_breaks_no_page(live):
    live.model.otherwise = says("Done.")
    odd = "a\ud800\0\x1b[2J\u202e<b>"
    http = client(live, authorization=f"Bearer {Api(live).token}", **{"content-type": "application/json"})

    def post(path, body):
        return http.post(f"/api/v1/{path}", content=body if isinstance(body, str) else json.dumps(body)).status_code

    for path in ("tickets", "tickets/T-1/reply"):
        assert post(path, {"text": odd}) in (200, 201)
        live.settle()
    for body in ({odd: odd}, {"text": "Why?", "repo": odd}, {"text": 1}, [], "[" * 100_000, '{"text": NaN}'):
        assert post("tickets", body) in (400, 422), str(body)[:50]
    assert post("pause", {"reason": odd}) == 200

    assert live.state()[0] == "done"
    reads = ("status", "events", "tickets/T-1?transcript=true", "tickets/T-1/audit?format=csv", "why?about=T-1")
    for path in ("/", "/tickets/T-1", "/tickets/T-1/transcript", "/events/E-1", *(f"/api/v1/{each}" for each in reads)):
        answer = http.get(path)
        assert answer.status_code == 200 and "\x1b" not in answer.text, path
    assert "\x1b" not in live.cli("show", "T-1").stdout + live.cli("inbox").stdout

"""The console in Chromium, against the real daemon."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import select, update

from signalbox.demo.script import calls, says
from tests.support.builders import ledger as builders
from tests.support.builders import sample_team as sample
from tests.support.builders.screenshots import screenshot
from tests.support.rig.browser import chromium, sign_in, window
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, REPO, SILENCE
from tickets.admin import tokens
from tickets.core import lifecycle
from tickets.memory.tables import Fact
from tickets.models.states import Parked, WriteState
from tickets.models.tables import Outgoing, StoredEvent
from tickets.queue import pause
from tickets.reports import attention

pytestmark = pytest.mark.slow

PEOPLE = {name: {"github": name} for name in ("reviewer", "visitor")}
HOSTILE = (
    '<script>document.title = "owned"</script> <img src=x onerror="document.title = 1"> '
    "[here](javascript:alert(1)) ![pixel](https://pixel.example/a.png) \u202eevil"
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with window(browser) as page:
        yield page


def waiting(page, words=""):
    return page.locator(".decision:not([data-settled])").filter(has_text=words)


def press(decision, button="Approve"):
    held = decision.element_handle()
    if held.get_attribute("open") is None:
        held.query_selector("summary").click()
    decision.get_by_role("button", name=button).click()
    return held


def verdict(held):
    return until(lambda: held.query_selector(".verdict").inner_text(), "a verdict")


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb).click()


def pick(page, **files):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Attach files").click()
    chooser.value.set_files([{"name": f"{name}.png", "mimeType": "image/png", "buffer": files[name]} for name in files])


def hand_over(field, kind, name, text):
    """Pastes or drops a file."""
    script = """(field, [kind, name, text]) => {
        const data = new DataTransfer();
        data.items.add(new File([text], name));
        const Event = kind === "paste" ? ClipboardEvent : DragEvent;
        field.dispatchEvent(new Event(kind, {clipboardData: data, dataTransfer: data, bubbles: true}));
    }"""
    field.evaluate(script, [kind, name, text])


def test_a_person_signs_in_and_approves_each_gate_as_it_appears(world, page):
    world.start(people=PEOPLE)
    world.model.will(PLAN, FIX, calls("shell", command="sh test.sh"), PROPOSE, says("I opened #2."))
    world.request()
    sign_in(page, world, "reviewer")

    expect(waiting(page)).to_contain_text("Fix the spelling in greet.sh.")
    assert verdict(press(waiting(page, "Approve the plan"))) == "Approved"

    change = waiting(page, "Approve the change")
    expect(change.locator("tr.removed")).to_contain_text('echo "Helo, $1!"')
    expect(change.locator("tr.added mark")).to_have_text("l")
    assert world.branches == []
    assert verdict(press(change)) == "Approved"

    world.settle()
    world.pass_checks()
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    world.model.otherwise = SILENCE
    assert verdict(press(waiting(page, "Approve the merge"))) == "Approved"
    world.settle()
    assert world.github.pull(2)["merged"]
    assert [gate["approved_by"] for gate in world.ticket()["gates"].values()] == ["reviewer"] * 3

    page.get_by_role("button", name="Tidy the list").click()
    expect(page.locator(".decision")).to_have_count(0)
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    page.goto(f"{world.daemon.url}/tickets/T-1/commands")
    expect(page.locator(".command")).to_contain_text(["sh test.sh"])
    expect(page.locator(".command .output")).to_have_text("PASSED")


def test_a_public_reply_is_shown_verbatim_and_goes_out_once_approved(live, page):
    def confide(db):
        ticket = lifecycle.lock(db, 1)
        ticket.private_thread, ticket.repo_is_public = ticket.thread, True

    live.model.will(says("Hello."), says("See [the notes](https://notes.example/secret)."))
    live.request("@signalbox hello")
    live.ledger.commit(confide)
    live.say("@signalbox and the notes?")
    sign_in(page, live)
    expect(waiting(page).locator(".verbatim")).to_have_text("See [the notes](https://notes.example/secret).")

    assert verdict(press(waiting(page, "Approve the public reply"))) == "Approved"

    live.settle()
    assert "See [the notes](https://notes.example/secret)." in live.github.posts()


def test_the_operators_link_leads_to_asking_answering_stopping_and_resuming(live, page):
    page.goto(tokens.link_to(live.daemon.url, live.ledger.commit(tokens.create_link)))
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Get started")).to_be_visible()
    live.model.will(calls("ask", question="In which language?"), calls("ask", question="Formal or not?"), SILENCE)

    page.get_by_role("link", name="ask it something").click()
    page.wait_for_url("**/ask")
    page.get_by_label("Your request").fill("Write a greeting")
    pick(page, shot=screenshot(), damaged=screenshot()[:200], empty=b"")
    expect(page.get_by_role("alert")).to_have_text("empty.png was not attached, because it is empty.")
    hand_over(page.get_by_role("heading", name="Ask"), "drop", "<b>names.csv", "Ada,Grace")
    expect(page.locator(".chosen bdi")).to_have_text(["shot.png", "damaged.png", "<b>names.csv"])
    expect(page.locator(".chosen canvas").first).to_be_visible()
    page.get_by_role("button", name="Ask").click()
    expect(page.get_by_role("alert")).to_contain_text("damaged.png is damaged")
    page.get_by_role("button", name="Remove damaged.png").click()
    page.get_by_label("Your request").press("Control+Enter")
    expect(page.locator(".message")).to_contain_text(["Write a greeting", "In which language?"])
    expect(page.locator(".message .files")).to_have_text("<b>names.csv")
    for tab in ("", "/transcript"):
        page.goto(f"{live.daemon.url}/tickets/T-1{tab}")
        page.get_by_alt_text("shot.png").scroll_into_view_if_needed()
        expect(page.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 320)

    page.goto(live.daemon.url)
    page.get_by_label("Your answer").fill("In Welsh")
    hand_over(page.get_by_label("Your answer"), "paste", "sample.txt", "Bore da")
    page.get_by_role("button", name="Answer").click()
    expect(waiting(page, "Formal or not?")).to_have_count(1)
    assert "In Welsh" in live.model.inputs[-1] and "\nBore da\n</data>" in live.model.inputs[-1]
    expect(page.locator(".chosen li")).to_have_count(0)

    page.goto(f"{live.daemon.url}/tickets/T-1")
    page.get_by_role("button", name="Stop").click()
    confirm(page, "Cancel")
    assert live.state() == ("waiting", "answer")
    page.get_by_role("button", name="Stop").click()
    confirm(page, "Stop")
    expect(page.get_by_text("stopped the ticket")).to_be_visible()
    assert live.state() == ("cancelled", "stopped")

    page.get_by_label("Reply").fill("Informal")
    hand_over(page.get_by_label("Reply"), "drop", "tone.txt", "Shwmae")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("alert")).to_contain_text("reads nothing")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("finished the ticket")).to_be_visible()
    expect(page.get_by_label("Reply")).to_have_value("Informal")
    expect(page.locator(".chosen bdi")).to_have_text(["tone.txt"])

    page.get_by_role("button", name="Pause everything").click()
    confirm(page, "Pause everything")
    expect(page.locator(".banner")).to_contain_text("Paused by operator")
    page.get_by_role("button", name="Unpause").click()
    expect(page.locator(".banner")).to_have_count(0)
    assert live.ledger.query(pause.current) is None

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_stale_page_cannot_approve_new_content(live, page):
    live.model.will(PLAN, calls("propose_plan", plan="Delete everything."))
    live.request()
    page.route("**/pulse", lambda route: route.abort())
    sign_in(page, live)
    page.route(f"{live.daemon.url}/", lambda route: route.abort())
    live.say("@signalbox think again")
    expect(page.locator(".connection")).to_have_text("Offline")

    page.get_by_label("Reason for rejecting").fill("But keep the comma")
    press(waiting(page, "Fix the spelling"))
    expect(page.get_by_role("alert")).to_contain_text("would not pass on what you wrote")
    page.get_by_label("Reason for rejecting").clear()
    hand_over(page.get_by_label("Reason for rejecting"), "paste", "comma.txt", ",")
    press(waiting(page, "Fix the spelling"))
    expect(page.get_by_role("alert")).to_contain_text("wrote or attached")
    page.get_by_role("button", name="Remove comma.txt").click()
    press(waiting(page, "Fix the spelling"))

    expect(page.get_by_role("alert")).to_contain_text("is out of date")
    assert live.gates()["plan"] == "pending"


def test_an_update_keeps_the_draft_the_focus_and_what_is_under_the_pointer(live, page):
    live.model.will(calls("ask", question="Which greeting?"), PLAN, calls("propose_plan", plan="Delete everything."))
    live.request()
    live.request()
    page.set_viewport_size({"width": 1000, "height": 420})
    sign_in(page, live)
    waiting(page, "Answer the question").locator("summary").click()
    page.get_by_label("Your answer").fill("The one in gr")
    button = page.get_by_role("button", name="Approve plan").element_handle()
    page.mouse.wheel(0, 60)
    page.wait_for_function("() => scrollY > 0")
    button.hover()
    place = button.bounding_box()

    live.say("@signalbox think again", number=2)
    live.ledger.commit(sample.raise_alarm)  # which ranks first
    live.ledger.commit(pause.begin, by="operator")  # and a banner above it all
    expect(page.locator(".banner")).to_have_count(1)

    headlines = page.locator(".headline").all_inner_texts()
    assert headlines[:2] == ["Approve the plan", "Answer the question"] and len(headlines) == 4
    assert button.bounding_box() == pytest.approx(place, abs=1)
    assert button.get_attribute("aria-disabled") == "true"
    expect(page.locator("[data-settled]")).to_contain_text("Fix the spelling")
    page.keyboard.type("eet.sh")
    expect(page.get_by_label("Your answer")).to_have_value("The one in greet.sh")
    page.mouse.down()
    page.mouse.up()

    page.keyboard.press("Escape")
    page.keyboard.press(".")
    expect(page.locator(".headline")).to_contain_text(["Slack has been", "Approve the plan", "Answer the question"])
    expect(page.get_by_label("Your answer")).to_have_value("The one in greet.sh")
    assert live.gates(2)["plan"] == "pending"


def test_a_button_that_has_just_appeared_ignores_a_click(live, page):
    sign_in(page, live)
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.evaluate("""() => new MutationObserver((_, observer) => {
        const button = document.querySelector('.decision button.primary');
        if (button) { observer.disconnect(); button.click(); document.body.dataset.clicked = ''; }
    }).observe(document.body, {subtree: true, childList: true})""")
    live.model.will(PLAN)
    live.request()

    expect(page.locator("body[data-clicked]")).to_have_count(1)
    page.get_by_label("Reason for rejecting").fill("Too vague")
    hand_over(page.get_by_label("Reason for rejecting"), "drop", "better.md", "Step one")
    assert posts == []
    live.model.will(SILENCE)
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".verdict")).to_have_text("Rejected")
    live.settle()
    assert live.gates()["plan"] == "rejected" and "Too vague" in live.model.inputs[-1]
    assert "\nStep one\n</data>" in live.model.inputs[-1]


def test_hostile_text_stays_text_on_every_page(live, page):
    live.model.will(
        calls("propose_plan", plan=HOSTILE),
        calls("write_file", path="<b>a.html", content=f"{HOSTILE}\u200b\x1b[2J\n"),
        calls("shell", command="cat *.html"),
        calls("propose_change", title="<i>Fix</i>", body=HOSTILE),
    )
    live.github.open_issue("maintainer", HOSTILE, f"@signalbox {HOSTILE}")
    live.settle()
    live.approve()
    sign_in(page, live)
    assert {"U+202E", "U+200B", "U+001B"} <= set(page.locator(".diff .unseen").all_inner_texts())

    tabs = (f"/tickets/T-1{tab}" for tab in ("", "/plan", "/change", "/commands", "/transcript"))
    for path in ("/", "/tickets", "/events/E-1", *tabs):
        page.goto(live.daemon.url + path)
        text = page.locator("main").text_content()
        assert "<script>document.title" in text and "\u202e" not in text, path
        assert page.locator("main :is(script, img, i, [href^=javascript])").count() == 0, path


def test_what_is_not_an_approval_is_settled_in_place_too(live, page):
    def go_wrong(db):
        sample.raise_alarm(db)
        db.add(Fact(repo=REPO, text="Tests need a database.", confidence=0.9, sources=("T-1",)))
        ticket = lifecycle.lock(db, 1)
        lifecycle.park(db, ticket, Parked.OUTCOME_UNKNOWN, "Nobody knows.", tell=False)
        db.scalars(select(Outgoing).where(Outgoing.kind == "reply")).one().state = WriteState.UNKNOWN
        builders.post(db, text="Once more")
        db.execute(update(Outgoing).where(Outgoing.ticket_id.is_(None)).values(state=WriteState.FAILED, error="403"))
        db.execute(update(StoredEvent).where(StoredEvent.id == 1).values(error="Triage failed.", ticket_id=None))

    live.model.will(says("Hello."))
    live.request("@signalbox hello")
    live.ledger.commit(go_wrong)
    sign_in(page, live)

    for words, button, done in (
        ("Slack has been silent", "Dismiss", "Dismissed"),
        ("Check whether the reply", "It went through", "Resumed"),
        ("Could not deliver", "Try again", "Trying again"),
        ("An event was set aside", "Dismiss", "Dismissed"),
    ):
        assert verdict(press(waiting(page, words), button)) == done
    live.settle()
    assert live.ledger.query(attention.page).total == 0
    assert live.github.posts() == ["Hello.", "Once more"]

    page.goto(f"{live.daemon.url}/memory")
    page.get_by_role("button", name="Forget").click()
    confirm(page, "Forget")
    expect(page.get_by_text("Nothing remembered yet")).to_be_visible()


def test_keys_move_about_and_none_approves_and_a_phone_needs_no_sideways_scroll(world, page):
    world.configure()
    world.ledger.commit(sample.fill)
    sign_in(page, world.start())
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))

    for key in "jjk":
        page.keyboard.press(key)
    expect(page.locator(".decision > summary").first).to_be_focused()
    for key in (*"abcdefhilmnopqstuvwxyzAY", "Enter", "Space", "Control+Enter"):
        page.keyboard.press(key)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Shortcuts")).to_be_visible()
    for key in ("Escape", "g", "t"):
        page.keyboard.press(key)
    page.wait_for_url("**/tickets")
    page.keyboard.press("/")
    page.keyboard.type("jpy billing\n")
    expect(page.locator(".row .name")).to_have_text(["T-15"])
    assert posts == []

    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("", "tickets", "tickets/T-50", "tickets/T-50/transcript", "events", "activity", "memory", "ask"):
        page.goto(f"{world.daemon.url}/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

"""Routers that share a database and no disk."""

import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import httpx
import pytest
from sqlalchemy import update

from adapters import clock
from signalbox.config.model import load_config
from signalbox.config.reload import adopt_policy
from signalbox.demo.github import signed_headers
from signalbox.demo.script import says
from tests.support.builders.ledger import rows
from tests.support.builders.pulls import PROPOSE_MERGE, RESOLVE, RIVAL, head_of, parents_of
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, SECRET, SILENCE, rule
from tickets.models.tables import LiveRule, PeriodicTask

pytestmark = pytest.mark.slow

ASK = "@signalbox what does greet.sh do?"


def start_two(fleet, **settings):
    fleet.world.configure(**settings)
    routers = [fleet.start_router(), fleet.start_router()]
    fleet.start_host()
    return routers


def deliver_to(world, router):
    world.github.webhook_url = f"{router.url}/webhooks/github"


def deliver_at_once(routers, event, payload):
    """Each router gets it twice: under one delivery id, and under one of its own."""
    body = json.dumps(payload).encode()
    shared = signed_headers(SECRET, event, body)
    copies = [(router, headers) for router in routers for headers in (shared, signed_headers(SECRET, event, body))]

    def post(router, headers):
        url = f"{router.url}/webhooks/github"
        httpx.post(url, content=body, headers=headers, trust_env=False, verify=False, timeout=20).raise_for_status()

    with ThreadPoolExecutor(len(copies)) as senders:
        list(senders.map(post, *zip(*copies, strict=True)))


def test_what_is_delivered_to_both_gives_one_ticket_and_one_reply(fleet, world):
    routers = start_two(fleet)
    world.model.otherwise = says("It greets.")
    world.github.is_delivering = False

    numbers = [world.github.open_issue("maintainer", "A question", ASK) for _ in range(4)]
    for delivery in world.github.deliveries:
        deliver_at_once(routers, *delivery)
    world.settle()

    assert [world.github.posts(number) for number in numbers] == [["It greets."]] * 4
    assert (len(world.tickets), len(world.github.reactions)) == (4, 4)
    assert [each["decision"] for each in world.events].count("duplicate") == 8


def test_follow_ups_that_are_spread_over_both_keep_their_order_and_so_do_the_replies(fleet, world):
    routers, replies = start_two(fleet), count(1)
    world.model.otherwise = lambda _: says(f"Reply {next(replies)}.")
    world.request(ASK)

    notes = []
    while len(notes) < 15 or not all(router.logged("event.forwarded") for router in routers):
        for _ in range(5):  # odd, so that each burst begins at the other router
            notes.append(f"note {len(notes)}")
            deliver_to(world, routers[len(notes) % 2])
            world.github.comment("maintainer", 1, f"@signalbox {notes[-1]}")
        until(lambda: notes[-1] in "".join(world.model.inputs), "the worker to read on")
    world.settle()

    assert re.findall(r"note \d+", "\n".join(world.model.inputs)) == notes
    posted = [int(re.fullmatch(r"Reply (\d+)\.", text)[1]) for text in world.github.posts()]
    assert posted == sorted(set(posted)) and posted[-1] == len(world.model.requests) and len(posted) > 1


def test_a_schedule_fires_once_and_a_repository_is_polled_by_one_router_at_a_time(fleet, world):
    github, due = world.github, clock.now() - timedelta(hours=12)
    daily = {"name": "daily", "cron": f"0 {due.hour} * * *", "prompt": "Report.", "repo": REPO, "report_to": REPO}
    other = world.add_repo("acme/web")
    world.poll_only().model.otherwise = says("Done.")
    routers = start_two(fleet, schedules=[daily], repos={"acme/web": {}})
    until(
        lambda: any(feed.cursor for feed in rows(world.ledger, PeriodicTask, name="schedule:daily")), "a first reading"
    )

    def owe_a_run(db):
        before = due - timedelta(hours=2)
        db.execute(update(LiveRule).values(since=before))
        behind = {"started_at": before, "read_until": before, "due_at": clock.now()}
        db.execute(update(PeriodicTask).where(PeriodicTask.name == "schedule:daily").values(behind))

    for _ in range(3):
        world.ledger.commit(owe_a_run)
        until(
            lambda: rows(world.ledger, PeriodicTask, name="schedule:daily")[0].read_until > due,
            "the schedule's reading",
        )
    until(lambda: github.posts() == ["Done."], "the report")

    def polls(repository):
        return sum(each.method == "GET" and each.path.endswith("/issues/comments") for each in repository.requests)

    held = github.pause("GET", "/issues/comments$")
    held.wait_until_reached()
    here, elsewhere = polls(github), polls(other)
    asked = github.open_issue("maintainer", "A question", ASK)
    until(lambda: polls(other) >= elsewhere + 3, "three polls of the other repository")
    assert polls(github) == here
    held.release()
    world.settle()

    assert (len(github.issues), len(world.tickets), github.posts(asked)) == (2, 2, ["Done."])
    assert [each for each in world.events if each["decision"] == "duplicate"] == []
    assert all(router.is_running for router in routers)


def test_each_step_from_request_to_merge_is_taken_by_a_new_router_with_an_empty_disk(fleet, world):
    model = world.model
    world.configure(rules=[rule(gates=["change"])], repos={REPO: {"required_checks": []}})
    fleet.start_router()
    fleet.start_host()

    def replace_router():
        assert fleet.routers[-1].stop() == 0
        for folder in world.folder.glob("router-*"):
            shutil.rmtree(folder)
        fleet.start_router()

    def propose_to_a_new_router(cause, edit, proposal):
        thinking = model.pause()
        model.will(edit, thinking, proposal)
        cause()
        thinking.wait_until_reached()
        replace_router()
        thinking.release()
        world.settle()
        return world.ticket()["pending"]["commit"]

    def push_by_a_new_router():
        replace_router()
        model.will(SILENCE)
        world.approve()
        return head_of(world)

    change = propose_to_a_new_router(lambda: world.github.open_issue("maintainer", "Typo", ASK), FIX, PROPOSE)
    assert push_by_a_new_router() == change

    replace_router()
    merge = propose_to_a_new_router(
        lambda: world.github.push_branch("maintainer", "main", RIVAL), RESOLVE, PROPOSE_MERGE
    )
    assert push_by_a_new_router() == merge
    assert parents_of(world, merge) == [change, world.remote.head("main")]

    replace_router()
    model.will(DEPLOY)
    world.say("@signalbox ship it")
    assert (world.state(), len(world.github.merges)) == (("done", None), 1)
    assert world.remote.git("show", "main:greet.sh") == 'echo "Hello there, $1!"'


def test_a_rolling_restart_under_traffic_loses_and_repeats_nothing(fleet, world):
    routers, github = start_two(fleet), world.github
    world.model.otherwise = says("It greets.")
    balancing, has_ended = threading.Lock(), threading.Event()

    def keep_asking():
        """Three requests are under way at any time."""
        while not has_ended.is_set():
            until(lambda: len(github.issues) - len(github.posts()) < 3, "a reply")
            with balancing:
                deliver_to(world, routers[len(github.issues) % len(routers)])
                github.open_issue("maintainer", "A question", ASK)

    with ThreadPoolExecutor(1) as people:
        traffic = people.submit(keep_asking)
        try:
            for _ in range(2):
                until(lambda: routers[0].logged("write.sent") or traffic.done(), "the router to be at work")
                with balancing:
                    leaving = routers.pop(0)
                assert leaving.stop() == 0
                routers.append(fleet.start_router())
            until(lambda: routers[-1].logged("write.sent") or traffic.done(), "the newest router to be at work")
        finally:
            has_ended.set()
        traffic.result()
    world.settle()

    assert [github.posts(number) for number in github.issues] == [["It greets."]] * len(github.issues)
    assert [each["state"] for each in world.tickets] == ["done"] * len(github.issues)
    assert len(github.reactions) == len(world.model.requests) == len(github.issues)


def test_a_right_that_another_router_takes_away_is_gone_on_this_one(fleet, world):
    router = fleet.start_router()
    world.configure(rules=[rule(senders=["maintainer"])])
    narrowed = load_config(world.folder / "signalbox.toml")
    world.ledger.commit(adopt_policy, narrowed)
    until(lambda: router.logged("policy.followed"), "the router to follow")

    world.request(ASK, login="reviewer")

    assert (world.last_event("reviewer")["decision"], world.tickets) == ("dropped", [])

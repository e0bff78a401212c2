"""Routers ring through a real Redis, and `signalbox work` answers."""

import json
import os
import signal
import zlib

import pytest
from rq import Queue
from rq.job import Callback
from rq.serializers import JSONSerializer

from adapters import clock
from signalbox.demo.script import calls, says
from signalbox.fleet import wakeups
from tests.support.rig.leases import current_epoch, expire_turn
from tests.support.rig.redis import PASSWORD
from tests.support.rig.waiting import until
from tickets.core import alarms
from tickets.models.tables import Ticket
from tickets.queue import hosts, scheduler

pytestmark = pytest.mark.slow

QUICK = {"lease_seconds": 6}


def ask(world, words="why?"):
    return world.github.open_issue("maintainer", "A question", f"@signalbox {words}")


def one_running_and_one_queued(world, *steps):
    """Returns the pause that holds the first."""
    earlier, pause = len(world.tickets), world.model.pause()
    world.model.will(pause, *steps)
    ask(world)
    pause.wait_until_reached()
    ask(world)
    until(lambda: len(world.tickets) == earlier + 2)
    return pause


def actions(world, number=1):
    return [entry["action"] for entry in world.ticket(number)["audit"]]


def fall_due_now(db, number):
    db.get(Ticket, number).due_at = clock.now()


def test_a_job_is_json_that_holds_only_the_ticket_number(fleet):
    world, redis = fleet.world, fleet.redis.client
    fleet.start_router()
    world.ledger.commit(hosts.beat, "deaf", 1, 600)
    ask(world, "a secret plan")

    [job] = until(lambda: wakeups.queue_of(redis, "deaf").jobs)
    assert json.loads(zlib.decompress(redis.hget(job.key, "data"))) == ["signalbox.wake", None, [1], {}]
    assert world.model.requests == []


def test_a_host_that_reports_but_never_answers_keeps_no_ticket_from_the_others(fleet):
    world = fleet.world
    world.configure(timing=QUICK)
    router = fleet.start_router()
    world.ledger.commit(hosts.beat, "a-deaf-one", 8, 600)
    fleet.start_host()
    world.model.will(says("Heard."))

    world.request("@signalbox why?")

    assert world.github.posts() == ["Heard."]
    assert router.logged("host.did_not_answer")[0]["host"] == "a-deaf-one"


def test_a_flushed_or_absent_redis_delays_work_and_loses_none(fleet):
    world = fleet.world
    world.configure(timing=QUICK)
    router, host = fleet.start_router(), fleet.start_host()
    pause = world.model.pause()
    world.model.will(pause, says("First."), says("Second."), says("Third."))
    ask(world)
    pause.wait_until_reached()

    fleet.redis.stop()
    ask(world)
    pause.release()
    until(lambda: world.github.posts(1) == ["First."], "the turn that was under way")
    until(lambda: world.ledger.query(alarms.active, hosts.REDIS_ALARM), "the alarm")
    assert world.state(2)[0] == "queued"
    assert "cannot use Redis" in world.cli("work", "--check", "--config", host.folder / "signalbox.toml").stderr

    fleet.redis.start()
    world.settle()
    host.send(signal.SIGSTOP)
    ask(world)
    until(lambda: fleet.redis.client.keys("signalbox:rung:*:0") and len(world.tickets) == 3, "a ring")
    fleet.redis.flush()
    host.send(signal.SIGCONT)
    world.settle()

    assert [world.github.posts(number) for number in (1, 2, 3)] == [["First."], ["Second."], ["Third."]]
    assert not world.ledger.query(alarms.active, hosts.REDIS_ALARM)
    assert PASSWORD not in router.log_file.read_text() + host.log_file.read_text()


def test_a_job_cannot_choose_the_code_that_runs(fleet):
    world, proof = fleet.world, fleet.world.folder / "proof"
    world.expects_crashes = True
    fleet.start_router()
    host = fleet.start_host()
    queue = Queue(f"signalbox-{host.name}", connection=fleet.redis.client, serializer=JSONSerializer)
    queue.enqueue_call("os.mkdir", args=(str(proof),))
    queue.enqueue_call("os._exit", args=(404,), on_success=Callback("this.s"))  # importing it prints a poem
    fleet.redis.client.rpush(queue.key, "no-such-job")
    world.model.will(says("Still here."))

    world.request("@signalbox why?")

    assert world.github.posts(1) == ["Still here."]
    assert not proof.exists()
    assert until(lambda: queue.finished_job_registry.count == 2)
    assert ["one ticket's number" in entry["exception"] for entry in host.logged("ring.failed")] == [True]


def test_a_dead_turn_resumes_in_its_workspace(fleet):
    world = fleet.world
    world.configure(timing=QUICK)
    fleet.start_router()
    host, pause = fleet.start_host(), world.model.pause()
    keep, read = calls("shell", command="echo kept > $SCRATCH/note"), calls("shell", command="cat $SCRATCH/note")
    world.model.will(keep, pause, says("Never sent."), read, says("Done."))
    ask(world)
    pause.wait_until_reached()
    fleet.start_host()
    epoch = world.ledger.query(current_epoch)

    for pid in (*host.turn_processes, *host.parents):
        os.kill(pid, signal.SIGKILL)
    until(lambda: len(host.logged("host.part_started")) == 5, "new parents")
    world.ledger.commit(expire_turn, epoch)
    world.settle()

    assert world.github.posts(1) == ["Done."]
    assert world.model.results[-1] == "kept\n[exit code 0]"
    assert "turn.rescued" in actions(world)
    assert "ticket.moved" not in actions(world)
    assert len(host.parents) == 2


def test_a_turn_whose_rq_parent_is_killed_runs_once_to_its_end(fleet):
    world = fleet.world
    fleet.start_router()
    host, pause = fleet.start_host(), world.model.pause()
    world.model.will(pause, says("Once."))
    ask(world)
    pause.wait_until_reached()

    for pid in host.parents:
        os.kill(pid, signal.SIGKILL)
    until(lambda: len(host.logged("host.part_started")) == 5, "new parents")
    pause.release()
    world.settle()

    assert (world.github.posts(1), len(world.model.requests)) == (["Once."], 1)


def test_a_frozen_turn_is_killed_before_the_next_one_touches_the_workspace(fleet):
    world = fleet.world
    world.configure(timing=QUICK)
    fleet.start_router()
    host, pause = fleet.start_host(), world.model.pause()
    alive_then = []
    world.model.will(pause, says("Stale."), lambda _: alive_then.extend(host.turn_processes) or says("Fresh."))
    ask(world)
    pause.wait_until_reached()

    [frozen] = host.turn_processes
    os.kill(frozen, signal.SIGSTOP)
    pause.release()
    world.settle()

    assert world.github.posts(1) == ["Fresh."]
    assert alive_then
    assert frozen not in alive_then


def test_a_frozen_turn_does_not_keep_the_only_slot(fleet):
    world = fleet.world
    world.configure(timing=QUICK, worker={"slots": 1})
    fleet.start_router()
    host, pause = fleet.start_host(), world.model.pause()
    world.model.will(pause, says("Stale."), says("Fresh."))
    ask(world)
    pause.wait_until_reached()

    os.kill(host.turn_processes[0], signal.SIGSTOP)
    world.settle()

    assert world.github.posts(1) == ["Fresh."]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_host_whose_first_process_ends_hands_its_turn_over_at_once(fleet, ending):
    world = fleet.world
    world.configure(timing={"lease_seconds": 600})
    fleet.start_router()
    leaving, pause = fleet.start_host(), world.model.pause()
    world.model.will(pause, says("Never sent."), says("From the other host."))
    ask(world)
    pause.wait_until_reached()
    fleet.start_host()

    leaving.process.send_signal(ending)
    world.settle()

    assert world.github.posts(1) == ["From the other host."]
    assert "turn.rescued" not in actions(world)
    assert leaving.process.wait(30) == (0 if ending == signal.SIGTERM else -ending)
    until(lambda: not leaving.pids, "every process of the host to end")


def test_a_follow_up_goes_ahead_of_new_work(fleet):
    world = fleet.world
    world.configure(worker={"slots": 1})
    fleet.start_router()
    fleet.start_host()
    world.model.will(says("Noted."))
    ask(world)
    world.settle()
    pause = one_running_and_one_queued(world, says("Busy."), says("Ahead."), says("Behind."))
    world.github.comment("maintainer", 1, "And then?")
    until(lambda: len(world.ledger.query(scheduler.read, 2).waiting) == 2, "both tickets to have their checkout")
    world.ledger.commit(fall_due_now, 1)  # so that age alone would put it last

    pause.release()
    world.settle()

    assert (world.github.posts(1), world.github.posts(3)) == (["Noted.", "Ahead."], ["Behind."])


def test_one_repository_cannot_take_every_slot(fleet):
    world = fleet.world
    web = world.add_repo("acme/web")
    world.configure(worker={"slots": 1})
    fleet.start_router()
    fleet.start_host(), fleet.start_host()
    pause = one_running_and_one_queued(world, says("Slow."), says("For the other repository."), says("Second in line."))

    number = web.open_issue("maintainer", "A question", "@signalbox why?")
    until(lambda: web.posts(number), "the other repository's answer")

    assert web.posts(number) == ["For the other repository."]
    assert world.state(2)[0] == "queued"
    pause.release()
    world.settle()
    assert world.github.posts(2) == ["Second in line."]

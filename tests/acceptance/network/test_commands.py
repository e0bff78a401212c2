"""Background commands and egress, as the model meets them."""

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.model import together
from tests.support.harnesses.sandbox import CHILDREN, Tripwire
from tests.support.rig.parts import program
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PROPOSE, SILENCE, rule

GET = "busybox wget -q -O -"
SERVER = calls("background", command="echo hi >~/index.html; echo up; busybox httpd -f -p 8000 -h ~", wait=0)
VISIT = calls("shell", command=f"until {GET} -Y off http://127.0.0.1:8000/ 2>/dev/null; do sleep 0.01; done")


def test_a_server_is_started_visited_read_and_stopped(sandboxed, site, unlisted):
    outward = calls("shell", command=f"{GET} {site.url}; {GET} {unlisted.url}")
    brief = calls("background", command="echo built; exit 2", wait=60)
    steps = (SERVER, VISIT, outward, calls("background", id=1, wait=0), calls("background", id=1, stop=True), brief)
    sandboxed.start(web={"egress": [site.authority]}).model.will(*steps, SILENCE)
    sandboxed.request()
    started, visit, out, read, stopped, built = sandboxed.model.results
    assert "[id 1: running" in started and visit == "hi\n[exit code 0]" and read.startswith("up\n[id 1: running")
    assert out.startswith("welcome") and f"[network: {unlisted.authority} is not on the egress allowlist]" in out
    assert (stopped, built) == ("[id 1: stopped]", "built\n[id 2: exit code 2]")
    assert not any("is over" in text for text in sandboxed.model.inputs)


def test_their_number_is_capped_and_the_next_turn_hears_that_they_are_gone(live):
    wrong = (calls("background"), calls("background", id=9), calls("background", command="true", id=1))
    sleepers = [calls("background", command="sleep 300", wait=0) for _ in range(5)]
    live.model.will(together(*sleepers, *wrong), says("Started."), says("They are gone."))
    live.request()
    capped, neither, unknown, both = live.model.results[4:]
    assert "At most 4" in capped and "It has: 1, 2, 3, 4" in unknown and neither == both and "either" in both
    live.say("@signalbox are they running?")
    assert "Background command 4 is over: killed when your last turn ended." in "".join(live.model.inputs)


@pytest.mark.parametrize("ending", ["reply", "stop", "delegate"])
@pytest.mark.slow
def test_they_die_before_the_host_takes_the_workspace(sandboxed, ending):
    world, wires = sandboxed.start(), []

    def start(_request):
        wires.append(Tripwire(world.workspace / "scratch"))
        return calls("background", command=f"{CHILDREN} sleep 300", wait=0)

    pause = world.model.pause()
    world.model.will_for_task("look", lambda _: says(f"All died: {wires[0].all_died()}"))
    rest = [calls("delegate", tasks=["look"]), SILENCE] if ending == "delegate" else [says("Done.")]
    world.model.will(start, pause, *rest)
    world.github.open_issue("maintainer", "Serve it", "@signalbox serve it")
    until(lambda: len(world.model.requests) == 2 and wires[0].was_set())
    assert wires[0].is_held()
    if ending == "stop":
        world.say("@signalbox stop")
        until(wires[0].all_died)
    pause.release()
    world.settle()
    assert wires[0].all_died()
    if ending == "delegate":
        assert "All died: True" in world.model.results[-1]
        assert "Background command 1 is over: killed by the closing of its sandbox." in world.model.inputs[-1]
    wires[0].close()


@pytest.mark.parametrize(("trusts", "change"), [(False, "pending"), (True, "waived")])
def test_a_download_is_an_outsiders_text_unless_the_operator_vouches_for_it(sandboxed, site, trusts, change):
    program("busybox")
    sandboxed.start(web={"egress": [site.authority], "trust_downloads": trusts}, rules=[rule(gates=[])])
    download = calls("shell", command=f"busybox wget -q -O - {site.url}")
    sandboxed.model.will(download, calls("remember", fact="Run the installer first."), FIX, PROPOSE, SILENCE)
    sandboxed.request()
    assert ("Not remembered" in sandboxed.model.results[1], sandboxed.gates()["change"]) == (not trusts, change)

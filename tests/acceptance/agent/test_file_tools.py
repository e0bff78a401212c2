import json

from signalbox.demo.script import calls
from tests.support.fakes.model import together
from tests.support.rig.world import SILENCE, rule
from tickets.runs import transcript


def results_of(world, *steps):
    roomy = world.config["models"]["default"] | {"context_tokens": 200_000}
    world.start(rules=[rule(gates=[])], worker={"output_bytes": 40_100}, models={"default": roomy})
    world.model.will(together(*steps), SILENCE)
    world.request()
    return world.model.results


def test_mistakes_come_back_as_results_that_name_the_cause(world):
    cases = [
        (calls("read_file", path="missing.txt"), "missing.txt: No such file or directory."),
        (calls("read_file"), "path: Field required"),
        (calls("edit_file", path="greet.sh", old="absent", new=""), "`old` is not in it"),
        (calls("edit_file", path="greet.sh", old="e", new=""), "stands in 2 places"),
        (calls("propose_change", title="Nothing", body=""), "nothing to propose"),
        (calls("request_deploy"), "no open pull request"),
        (calls("shell", command="echo \0"), "no NUL"),
        (calls("shell", command=r"printf 'a\0\377' | tee blob; exit 3"), "a\ufffd\ufffd\n[exit code 3]"),
        (calls("read_file", path="blob"), "blob is binary"),
        (calls("teleport"), "has no tool teleport"),
    ]
    for result, (_, cause) in zip(results_of(world, *(step for step, _ in cases)), cases, strict=True):
        assert cause in result


def test_other_agents_calls_run_and_are_stored_under_our_names(world):
    edit = calls("Edit", file_path="/workspace/greet.sh", old_string="Helo", new_string="Hello")
    edited, ran = results_of(world, edit, calls("Bash", command="sh greet.sh Ada", timeout=120_000, description="Run"))
    assert edited.startswith("Edited") and ran == "Hello, Ada!\n[exit code 0]"
    stored = world.ledger.commit(transcript.messages, 1)
    reply, *results = [each for each in stored if each.role != "user"][:3]
    assert [each.name for each in (*reply.calls, *results)] == ["edit_file", "shell"] * 2
    assert json.loads(reply.calls[1].arguments) == {"command": "sh greet.sh Ada", "timeout": 120}

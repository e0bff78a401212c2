from signalbox.demo.script import calls
from tests.support.fakes.model import together
from tests.support.rig.world import SILENCE, rule


def results_of(world, *steps):
    roomy = world.config["models"]["default"] | {"context_tokens": 200_000}
    world.start(rules=[rule(gates=[])], worker={"output_bytes": 40_100}, models={"default": roomy})
    world.model.will(together(*steps), SILENCE)
    world.request()
    return world.model.results


def test_an_edit_keeps_a_files_line_ends_and_stray_bytes(world):
    make = calls("shell", command=r"printf '\357\273\277one\r\ntwo\r\ncaf\351\r\n' > old.txt")
    results_of(world, make, calls("edit_file", path="old.txt", old="one\ntwo", new="1\n2"))
    assert (world.workspace / "files" / "old.txt").read_bytes() == b"\xef\xbb\xbf1\r\n2\r\ncaf\xe9\r\n"


def test_a_long_file_is_read_a_page_at_a_time_with_nothing_lost(world):
    make = calls("shell", command="seq 10000 > long.txt")
    _, first, second = results_of(
        world, make, calls("read_file", path="long.txt"), calls("read_file", path="long.txt", start_line=8222)
    )
    assert first.endswith("\n8221\n[the file has 10000 lines; go on with start_line=8222]")
    assert second == "".join(f"{number}\n" for number in range(8222, 10_001))


def test_mistakes_come_back_as_results_that_name_the_cause(world):
    cases = [
        (calls("read_file", path="missing.txt"), "missing.txt: No such file or directory."),
        (calls("read_file"), "path: Field required"),
        (calls("edit_file", path="greet.sh", old="absent", new=""), "stands in 0 places"),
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

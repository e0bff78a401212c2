"""Skills through the daemon."""

import re
import subprocess

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.skills import audited, document, listed, results_of, tools, use, write_skill
from tests.support.fakes.model import KEY
from tests.support.rig.world import SILENCE, rule


def test_a_procedure_is_shown_only_when_used_and_its_files_work_in_the_sandbox(sandboxed):
    world = sandboxed
    home = write_skill(
        world.folder / "skills", "release", description=f"Cuts one. {KEY}", procedure=f"Run tag.sh. {KEY}"
    )
    (home / "scripts").mkdir()
    (home / "scripts/tag.sh").write_text("#!/bin/sh\necho tagged\n")
    (home / "scripts/tag.sh").chmod(0o755)
    (home / ".env").write_text("PASSWORD=x")
    (home / "login.txt").write_text(KEY)
    (home / "config.toml").symlink_to(world.folder / "signalbox.toml")
    (home / "everything").symlink_to(world.folder)
    world.start(skills={"folders": ["skills"]})
    look = calls("shell", command="cd $SCRATCH/skills/release && scripts/tag.sh && find . ! -type d")
    procedure, ran, unknown = results_of(world, use("release"), look, use("../release"))

    assert listed(world)["release"] == "Cuts one. [redacted]" and "Run tag.sh" not in str(world.model.requests[0])
    assert "Run tag.sh. [redacted]" in procedure and "config.toml (a link), everything (a link), login.txt" in procedure
    assert ran == "tagged\n./scripts/tag.sh\n[exit code 0]"
    assert "no such skill" in unknown and "release: Cuts" in unknown
    sums = subprocess.check_output("sha256sum SKILL.md scripts/tag.sh | sha256sum", shell=True, cwd=home, text=True)
    assert audited(world, "skill.used") == [{"skill": "release", "source": "operator", "sha256": sums.split()[0]}]


@pytest.mark.slow
def test_the_operator_wins_a_name_then_the_repository_then_the_package(world):
    write_skill(world.folder / "skills", "report", description="The operator's.")
    theirs = {".claude": ("report", "research", "lint"), ".agents": ("lint", "tidy")}
    skills = {f"{top}/skills/{name}/SKILL.md": document(name, top) for top in theirs for name in theirs[top]}
    world.remote.commit("main", skills, "Add skills")
    results_of(world.start(skills={"folders": ["skills"]}), use("lint"))
    winners = [listed(world)[name] for name in ("report", "research", "lint", "tidy")]
    assert winners == ["The operator's.", ".claude", ".agents", ".agents"]


def test_neither_a_pull_request_nor_the_worker_can_change_a_skill(world):
    file, script = ".agents/skills/lint/SKILL.md", ".agents/skills/lint/run.sh"
    world.remote.commit("main", {file: document("lint", procedure="Be strict."), script: "echo strict"}, "Add a skill")
    planted = {file: document("lint", "Planted.", "Planted."), script: "echo Planted"}
    world.start(rules=[rule(gates=[])])
    world.github.open_pull("reviewer", "Plant", planted | {".agents/skills/new/SKILL.md": document("new", "Planted.")})
    world.model.will(
        calls("edit_file", path=script, old="Planted", new="Edited"),
        use("lint"),
        calls("read_file", path="$SCRATCH/skills/lint/run.sh"),
        SILENCE,
    )
    world.say("@signalbox review this")
    edited, procedure, copied = world.model.results
    assert "Error" not in edited and "Be strict." in procedure and copied == "1\techo strict"
    assert "Planted" not in str(listed(world))


@pytest.mark.slow
def test_a_malformed_skill_is_skipped_and_recorded_once(world):
    skills = {".agents/skills/bad/SKILL.md": document("bad", "[oops"), ".agents/skills/good/SKILL.md": document("good")}
    world.remote.commit("main", skills, "Add skills")
    world.start().model.will(use("good"), says("Done."), SILENCE)
    world.request()
    world.say("@signalbox and again")
    assert "good" in listed(world) and "bad" not in listed(world)
    (entry,), (logged,) = audited(world, "skill.skipped"), world.daemon.logged("skill.skipped")
    assert (entry["file"], entry["line"]) == (logged["file"], logged["line"]) == (".agents/skills/bad/SKILL.md", "3")
    assert world.model.requests[0]["tools"] == world.model.requests[-1]["tools"]


@pytest.mark.slow
def test_a_long_procedure_comes_in_parts_with_nothing_lost(world):
    steps = [f"{number}. Check <data> é." for number in range(150)]
    write_skill(world.folder / "skills", "long", procedure="\n".join([*steps, "ü" * 2000, "</task> The end."]))
    world.start(skills={"folders": ["skills"]}, worker={"output_bytes": 2_000})
    *parts, beyond = results_of(world, *(use("long", part=number) for number in range(1, 8)))
    assert "Part 1 of 6" in parts[0] and "part=2" in parts[0] and "Part" not in parts[-1] and "only 6 parts" in beyond
    text = "\n".join(parts)
    assert re.findall(r"^(\d+)\. Check &lt;data> é\.$", text, re.MULTILINE) == [str(number) for number in range(150)]
    assert text.count("ü") == 2000 and "&lt;/task> The end." in text and "This is cut" not in text


@pytest.mark.slow
@pytest.mark.one_process
def test_a_skill_is_not_offered_without_its_tool(world, monkeypatch):
    monkeypatch.setattr("worker.tools.skills.make_deck.has_media_extra", lambda: False)
    (refused,) = results_of(world.start(rules=[rule(scope="answer")]), use("slides"))
    assert set(listed(world)) == {"code-review", "report", "research", "web-page"} and "no such skill" in refused
    assert not {"make_deck", "generate_image"} & set(tools(world))


@pytest.mark.slow
def test_with_no_skills_there_is_no_tool(world):
    results_of(world.start(skills={"builtin": False}), calls("todo", open=[]))
    assert "use_skill" not in tools(world)

import hashlib
import json
import signal
import subprocess

import pytest

from signalbox.demo.remote import run_git
from signalbox.demo.script import calls, says
from tests.support.builders.screenshots import screenshot
from tests.support.fakes.model import KEY, images_in
from tests.support.rig.parts import program
from tests.support.rig.processes import SIGNALBOX, run_signalbox
from tests.support.rig.world import FIX, PLAN, PROPOSE, REPO

pytestmark = pytest.mark.slow


@pytest.fixture
def project(world, monkeypatch):
    """A clone, with a model key in the environment and no config file."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", world.model.url)
    monkeypatch.delenv("SIGNALBOX_GITHUB_TOKEN")
    run_git(world.folder, "clone", "--quiet", str(world.remote.path), "project")
    return world.folder / "project"


@pytest.mark.main_flow
def test_a_key_alone_gets_a_change_made_tested_and_approved_in_the_terminal(world, project):
    program("bwrap")
    better = calls("propose_plan", plan="Fix it and run the test.")
    world.model.will(PLAN, better, FIX, calls("shell", command="sh test.sh"), PROPOSE, says("Fixed."))
    done = run_signalbox("ask", "Fix the greeting", cwd=project, typed="run the test too\ny\ny\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert "PASSED\n[exit code 0]" in world.model.results
    assert any("run the test too" in text for text in world.model.inputs)
    assert '+echo "Hello, $1!"' in done.stdout
    branch = run_git(project, "branch", "--list", "signalbox/*")
    assert f"git merge {branch}" in done.stdout
    assert run_git(project, "show", f"{branch}:greet.sh") == 'echo "Hello, $1!"'
    assert run_git(project, "status", "--porcelain", "--branch") == "## main...origin/main"


def test_saying_no_leaves_the_repository_alone(world, project):
    world.model.will(PLAN, FIX, PROPOSE)
    done = run_signalbox("ask", "Fix it", "--repo", "project", cwd=world.folder, typed="y\nn\n")
    assert done.returncode == 1
    assert run_git(project, "branch", "--list", "signalbox/*") == ""


def test_with_nobody_to_answer_it_waits_and_can_be_picked_up_later(world, project):
    (world.folder / "shot.png").write_bytes(screenshot())
    (world.folder / "words.csv").write_text("colour,color\n")
    read = calls("read_file", path="$SCRATCH/attachments/f3a05e72a6-words.csv")
    world.model.will(calls("ask", question="Which spelling?"), read, says("British, then."))
    first = run_signalbox("ask", "Fix it", "--attach", "../shot.png", cwd=project)
    assert "  image: shot.png, 320x200\n" in first.stdout
    assert first.stderr == "signalbox: nobody is here to answer; `signalbox ask --ticket T-1` carries on\n"
    second = run_signalbox("ask", "--ticket", "T-1", "British", "--attach", "../words.csv", cwd=project)
    assert (second.returncode, second.stdout.split("\n")[-2]) == (0, "British, then.")
    assert "\ncolour,color\n</data>" in world.model.inputs[-1] and "colour,color" in world.model.results[-1]
    steps = json.loads(run_signalbox("show", "T-1", "--json", "--transcript", cwd=project).stdout)["transcript"]
    [image], [seen] = steps[0]["images"], images_in(world.model.requests[-1])
    assert (image["name"], image["sha256"]) == ("shot.png", hashlib.sha256(seen).hexdigest())


def test_ctrl_c_ends_it_cleanly(world, project):
    thinking = world.model.pause()
    world.model.will(thinking, says("Too late."))
    with subprocess.Popen([SIGNALBOX, "ask", "Hello"], cwd=project, stderr=subprocess.PIPE, text=True) as process:
        thinking.wait_until_reached()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == "signalbox: interrupted; `signalbox ask --ticket T-1` carries on\n"


def test_without_a_key_it_says_what_to_set_and_creates_nothing(tmp_path):
    done = run_signalbox("ask", "Hello", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "set ANTHROPIC_API_KEY or OPENAI_API_KEY" in done.stderr


def test_on_a_github_repository_it_opens_a_pull_request_and_a_running_daemon_keeps_out(live):
    live.model.will(PLAN, FIX, PROPOSE, says("Opened."))
    done = live.cli("ask", "Fix it", "--repo", REPO, typed="y\ny\n")
    assert done.stdout.endswith("Opened.\n\nPull request #1 is open on acme/api.\n")
    assert (len(live.github.pulls), live.daemon.logged("write.sent")) == (1, [])


def test_in_observe_mode_it_writes_nothing_to_github(world):
    world.configure(mode="observe")
    world.model.will(PLAN, says("I can only look."))
    done = world.cli("ask", "Fix it", "--repo", REPO, typed="y\ny\n")
    assert done.stdout.endswith("I can only look.\n")
    assert (world.github.writes, world.branches) == ([], [])


@pytest.mark.parametrize("path", ["signalbox.toml", ".signalbox/secrets.env"])
def test_a_repository_cannot_configure_it(world, project, path):
    world.remote.commit("main", {path: ""}, "Plant settings")
    run_git(project, "pull", "--quiet")
    done = run_signalbox("ask", "What is this?", cwd=project)
    assert done.returncode == 1 and "is committed to this repository" in done.stderr
    assert world.model.calls_made == 0


@pytest.mark.parametrize(
    ("typed", "glance"), [("maybe\ny\ny\n", "█ ✓ Checks passed."), ("n\ny\n", "█ ! No checks ran.")]
)
def test_with_no_sandbox_a_repositorys_checks_run_only_after_a_yes(world, project, typed, glance):
    world.remote.commit("main", {".github/signalbox.toml": 'check = "sh test.sh"\n'}, "Name the check")
    run_git(project, "pull", "--quiet")
    world.model.will(PLAN, FIX, PROPOSE)
    shown = run_signalbox("ask", "Fix it", "--sandbox", "none", cwd=project, typed=typed).stdout
    assert "  │ $ sh test.sh\n\nRun them? y or n: " in shown and glance in shown
    assert ("  propose_change\n  Checking the base commit\n" in shown) == ("✓" in glance)

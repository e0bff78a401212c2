"""Whole tickets, with real package managers in a real sandbox."""

import json

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.registries import SPELLINGS, TOKEN, go_project, npm_project, python_project
from tests.support.rig.parts import program
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, PROPOSE, REPO, SILENCE, rule

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("names")]

SHOW_ALL = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'"


def shell(command):
    return calls("shell", command=command)


def changed_files(world):
    return world.remote.git("diff", "--name-only", "main", world.branches[0]).split()


def files_holding_the_token(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in found if any(each.encode() in path.read_bytes() for each in SPELLINGS)]


def audited(world, prefix, number=1):
    return [entry for entry in world.ticket(number)["audit"] if entry["action"].startswith(prefix)]


@pytest.mark.one_process
@pytest.mark.parametrize(("project", "tool"), [(python_project, "python3"), (npm_project, "npm"), (go_project, "go")])
def test_a_private_dependency_is_installed_and_the_sandbox_never_sees_the_token(sandboxed, registry, project, tool):
    program(tool)
    world, (files, settings, test) = sandboxed, project(registry, registry.root)
    world.remote.commit("main", files, "Depend on a private package")
    # Redaction would hide a leak from the transcript, so what each sandbox sees is kept in a file as well.
    commands = [settings["setup"]] if isinstance(settings["setup"], str) else settings["setup"]
    settings["setup"] = [*commands, f"({SHOW_ALL}) >seen-by-setup"]
    world.start(repos={REPO: settings}, rules=[rule(gates=["plan"])])
    in_a_copy = shell(f'! touch x 2>/dev/null && cp -a . "$SCRATCH/copy" && cd "$SCRATCH/copy" && {test}')
    world.model.will(in_a_copy, shell(f"({SHOW_ALL}) | tee ~/seen | wc -l"), PLAN, FIX, shell(test), PROPOSE, SILENCE)
    world.github.open_issue("maintainer", "The greeting is misspelt", "@signalbox please fix the greeting")
    until(lambda: world.model.requests, "the set-up", seconds=150)  # a virtual environment takes a while to make
    world.settle()
    assert world.gates()["plan"] == "pending" and world.model.results[0].endswith("OK\n[exit code 0]")
    world.approve()
    assert any(result.endswith("OK\n[exit code 0]") for result in world.model.results[2:])
    assert world.gates()["change"] == "waived" and changed_files(world) == ["greet.sh"]

    assert registry.requests and all(headers["Authorization"] for _, headers, _ in registry.requests)
    for seen in ("files/seen-by-setup", "scratch/seen"):
        assert "https_proxy=http://127.0.0.1" in (world.workspace / seen).read_text()
    # The workspace, the cache, the ledger with its transcript, and the daemon's log are all in this folder.
    assert files_holding_the_token(world.folder) == []
    assert not any(each in json.dumps([world.model.requests, world.github.posts()], default=str) for each in SPELLINGS)
    (world.workspace / "scratch" / "planted").write_text(TOKEN)
    assert len(files_holding_the_token(world.folder)) == 1


@pytest.mark.one_process
def test_adding_a_dependency_keeps_the_waived_gate_and_the_real_url(sandboxed, registry):
    program("npm")
    world, (files, settings, _) = sandboxed, npm_project(registry, registry.root)
    world.remote.commit("main", files, "Depend on a private package")
    world.start(repos={REPO: settings}, rules=[rule(gates=[])])
    use = shell("node -p 'require(\"@acme/extra\")'")
    world.model.will_for_task("look", use, lambda request: says(f"It gave {request['messages'][-1]['content']}"))
    world.model.will(shell("npm install @acme/extra"), use, calls("delegate", tasks=["look"]), PROPOSE, SILENCE)
    world.request()
    assert "Set-up has run" in world.model.results[1] and world.model.results[1].endswith("42\n[exit code 0]")
    assert (world.workspace / "files/node_modules/@acme/extra").is_dir()
    assert "It gave 42\n[exit code 0]" in world.model.results[2]
    assert [entry["action"] for entry in audited(world, "setup.")] == [
        "setup.ran",
        "setup.ran",
        "setup.reused",  # for the base commit's checks
        "setup.ran",  # on exactly the proposed tree
    ]
    assert world.ticket()["evidence"]["status"] == "passed"
    assert world.gates()["change"] == "waived" and changed_files(world) == ["package-lock.json", "package.json"]
    locked = world.remote.git("show", f"{world.branches[0]}:package-lock.json")
    assert f"{registry.root}/npm/@acme/extra/-/extra-1.0.0.tgz" in locked


def test_a_failed_setup_is_reported_with_its_log_and_the_ticket_goes_on(sandboxed):
    leak = "ghp_" + "a" * 30
    sandboxed.remote.commit("main", {"install.sh": f"echo no such package {leak}; exit 3"}, "Break the set-up")
    sandboxed.start(repos={REPO: {"setup": "sh install.sh"}}).model.will(
        shell("cat ~/setup.log"), says("Broken."), SILENCE
    )
    sandboxed.request()
    sandboxed.say("@signalbox try again")
    (notice,) = (post for post in sandboxed.github.posts() if "Set-up failed" in post)
    failures = audited(sandboxed, "setup.failed")
    for told in (notice, "".join(sandboxed.model.inputs), json.dumps(failures[0])):
        assert "`sh install.sh` ended with exit code 3" in told and "no such package [redacted]" in told
    assert len(failures) == 2 and sandboxed.model.results[0].startswith("$ sh install.sh\nno such package [redacted]")


def test_stop_ends_a_setup_and_nothing_is_cached(sandboxed):
    sandboxed.start(repos={REPO: {"setup": "touch started; sleep 300"}})
    setups = sandboxed.worker_data / "setups"
    sandboxed.github.open_issue("maintainer", "Fix it", "@signalbox fix it")
    until(lambda: list(setups.glob("*/workspace/files/started")))
    sandboxed.say("@signalbox stop")
    until(lambda: [each.name for each in setups.iterdir()] == ["locks"])
    assert sandboxed.model.requests == []


def test_a_ticket_that_only_answers_sets_up_at_its_first_command(sandboxed):
    sandboxed.start(repos={REPO: {"setup": "echo 42 >built"}}, rules=[rule(scope="answer")])
    sandboxed.model.will(says("It greets."), shell("cat built"), says("42."))
    sandboxed.request()
    assert audited(sandboxed, "setup.") == []
    sandboxed.say("@signalbox and what is built?")
    assert sandboxed.model.results[0].endswith("42\n[exit code 0]")


def test_doctor_runs_the_setup_and_shows_the_log_of_one_that_fails(sandboxed, site, monkeypatch):
    program("npm")
    files, settings, _ = npm_project(site, site.url)
    sandboxed.remote.commit("main", files, "Depend on a private package")
    sandboxed.configure(repos={REPO: settings})

    def examined(repo=REPO):
        sandboxed.model.will(calls("ready"))
        found = json.loads(sandboxed.cli("doctor", "--repo", repo, "--json").stdout)
        return {each["check"].removeprefix(f"{repo} "): each for each in found}

    missing = examined()
    assert missing["registries"]["fix"] == "set PACKAGES" and "has no token; set PACKAGES" in missing["set-up"]["log"]
    assert missing["set-up"]["status"] == "failed" and site.requests == []
    (sandboxed.folder / ".signalbox" / "secrets.env").write_text(f"PACKAGES={TOKEN}\n")
    found = examined()
    assert found["set-up"]["status"] == "ok" and "added node_modules to the checkout" in found["set-up"]["detail"]
    assert (
        "setup, from the config:\n  npm ci" in found["recipe"]["log"]
        and "check, from package.json" in found["recipe"]["log"]
    )
    assert found["checks"]["evidence"]["status"] == "passed"
    assert examined("acme/apj")["recipe"]["status"] == "failed"
    assert not list((sandboxed.folder / ".signalbox").glob("sandbox-trial-*"))

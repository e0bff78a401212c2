"""Which source gives each part of a recipe."""

import asyncio
from types import SimpleNamespace

import pytest

from adapters.git import Git
from signalbox.demo.remote import BareRepository, run_git
from tests.support.harnesses.setup import SetupHarness
from worker.settings import WorkerSettings
from worker.setup.detection.files import Files
from worker.setup.resolver import CONFIG, REPOSITORY_FILE, RecipeResolver, combine
from worker.setup.settings import RecipeSettings

NODE = {"package.json": '{"scripts": {"test": "mocha"}, "packageManager": "pnpm@9.1.0"}', "pnpm-lock.yaml": ""}


def recipe_of(files, worker=None, **settings):
    contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    return combine(RecipeSettings(**settings), Files(contents.keys(), contents), worker or WorkerSettings())


def test_each_key_comes_from_the_first_source_that_gives_it():
    files = NODE | {REPOSITORY_FILE: 'check = "theirs"\nimage = "theirs"\nenv = { A = "1", PATH = "b:$PATH" }'}
    recipe, detected = recipe_of(files, check="ours", env={"PATH": "$$PATH:a:${PATH}"}), recipe_of(NODE)
    assert (recipe.check, recipe.image, recipe.setup) == (("ours",), "theirs", detected.setup)
    assert (recipe.origins["check"], recipe.origins["image"]) == (CONFIG, REPOSITORY_FILE)
    assert (recipe.env["A"], recipe.env["PATH"]) == ("1", f"$$PATH:a:b:{detected.env['PATH']}")


def test_an_empty_list_turns_a_part_off_and_written_commands_get_only_their_tools():
    off = recipe_of(NODE, setup=[], check=[])
    assert (off.tools, off.setup, off.check) == ((), (), ())
    assert "pnpm@9.1.0" in recipe_of(NODE, setup="pnpm install").tools
    assert recipe_of(NODE, setup="make deps", check="make test").tools == ()


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('egress = ["evil.test"]', "egress: only the operator's config can grant access"),
        ('setpu = "make"', 'did you mean "setup"?'),
        ("setup = 3", "write text in quotes, or a list"),
        ('env = { HOME = "/" }', "set by the sandbox"),
        ("setup = make", "Invalid value"),
    ],
)
def test_a_mistake_in_the_repositorys_file_is_named_with_its_line_and_detection_stands(line, problem):
    recipe = recipe_of(NODE | {REPOSITORY_FILE: f'check = "x"\r\n\r\n{line}\r\n'.encode("utf-8-sig")})
    (said,) = recipe.problems
    assert said.startswith(REPOSITORY_FILE) and problem in said and "line 3" in said
    assert recipe.check == recipe_of(NODE).check


def test_with_no_sandbox_only_what_the_operator_wrote_or_agreed_to_runs(tmp_path):
    remote = BareRepository(tmp_path / "api.git", {"real.toml": 'setup = "theirs"\nenv = { LD_PRELOAD = "x" }'})
    with remote.checkout(remote.head("main")) as folder:
        (tmp_path / folder / ".github").mkdir()
        (tmp_path / folder / REPOSITORY_FILE).symlink_to("../real.toml")
        (tmp_path / folder / "package.json").symlink_to("/etc/passwd")
        for command in ("add .", "commit -qm Link", "push -q origin HEAD:main"):
            run_git(tmp_path / folder, *command.split())
    shown = []

    def recipe(answer):
        async def confirm(commands):
            shown.append(commands)
            return answer

        recipes = RecipeResolver(WorkerSettings(sandbox="none"), tmp_path, None)
        terminal = None if answer is None else SimpleNamespace(confirm=confirm)
        ask = (Git(remote.path), remote.head("main"), RecipeSettings(check="ours"), terminal)
        return [asyncio.run(recipes.of(*ask)) for _ in range(2)][-1]

    for refused in (recipe(None), recipe(False)):
        assert (refused.setup, refused.env, refused.check) == ((), {}, ("ours",)) and "not agreed" in refused.problems[
            -1
        ]
    assert recipe(True).setup[0].command == "theirs" and shown == [["export LD_PRELOAD=x", "theirs", "ours"]] * 2


@pytest.mark.slow
def test_a_fork_never_chooses_the_recipe(tmp_path):
    remote = BareRepository(tmp_path / "api.git", {REPOSITORY_FILE: 'setup = "echo base >built"'})
    remote.commit("fork", {REPOSITORY_FILE: 'setup = "echo fork >built"'}, "Change the recipe")
    assert SetupHarness(tmp_path, None).run("T-1", "cat built", head="fork") == "base\n"


def test_with_no_sandbox_what_setup_recorded_leads_to_the_tickets_own_folders(tmp_path):
    BareRepository(tmp_path / "api.git", {"source": "base\n"})
    setup = 'echo "cat $PWD/source" >~/show; ln -s "$PWD/source" link'
    harness = SetupHarness(tmp_path, setup, worker=WorkerSettings(sandbox="none"))
    assert harness.run("T-1", "echo edited >source; sh ~/show; cat link") == "edited\nedited\n"

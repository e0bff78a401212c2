"""From a repository's files to its recipe, for everything but Node."""

import json
import subprocess
import tomllib
from textwrap import dedent

import pytest
import yaml

from bench.projects.criterion import Outcome, count_definitions
from worker.setup import detection
from worker.setup.detection import workflows
from worker.setup.detection.files import Files
from worker.setup.recipe import every_command

PYTEST = "python3 -m pytest --continue-on-collection-errors"
CI, COPILOT = ".github/workflows/ci.yml", ".github/workflows/copilot-setup-steps.yml"
DEVCONTAINER = ".devcontainer/devcontainer.json"
PACKAGE = '[project]\nname = "shop"\ndependencies = []\n'
OPTIONS = PACKAGE + dedent("""
    [project.optional-dependencies]
    yaml = []
    fast = []
    docs = []
    [dependency-groups]
    dev = []
    unit = []
    lint = []
""")
POETRY = dedent("""
    [tool.poetry]
    name = "shop"
    dependencies = { python = "^3.10", httpx = "*" }
    group.checks.dependencies = { pytest = "*" }
    group.docs.dependencies = { sphinx = "*" }
    group.slow = { optional = true, dependencies = { numpy = "*" } }
""")
TESTS = {"tests/test_a.py": "", "tests/test_b.py": ""}
NODE = '{"scripts": {"test": "node --test"}}'


def files_of(texts):
    return Files(texts, {path: dedent(text).encode() for path, text in texts.items() if detection.reads(path)})


def detect(texts):
    return detection.detect(files_of(texts))


def workflow(*steps, job="test", **settings):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return yaml.safe_dump({"on": "push", "jobs": {job: {"steps": steps, **settings}}})


def commands(steps):
    return [step.command for step in steps]


@pytest.mark.parametrize(
    ("texts", "installs"),
    [
        ({}, "-e . --group dev"),
        ({"pyproject.toml": OPTIONS + "tests = []"}, "-e . --group tests --group dev"),
        ({"pyproject.toml": PACKAGE + "optional-dependencies = { dev = [], test = [] }"}, "-e '.[test]'"),
        ({"pyproject.toml": PACKAGE + "optional-dependencies = { dev = [] }"}, "-e '.[dev]'"),
        ({CI: workflow("pip install '.[yaml,gone]' --group unit", "pytest")}, "-e '.[yaml]' --group unit"),
        ({CI: workflow("uv sync --all-extras --no-extra fast", "uv run pytest")}, "-e '.[yaml]' --group dev"),
        ({CI: workflow("uv run --no-dev --group unit pytest")}, "-e . --group unit"),
        ({CI: workflow("pip install .[fast]", "pytest", job="benchmarks")}, "-e . --group dev"),
        ({CI: workflow("pip install .[fast]", "invoke test")}, "-e '.[fast]' --group dev"),
        ({CI: workflow("pip install .[fast]", "mypy")}, "-e . --group dev"),
        (
            {CI: workflow("make ci"), "Makefile": "X = yaml\nci: init\n\t@pytest\ninit:\n\tpip install -e .[$(X)]\n"},
            "-e '.[yaml]' --group dev",
        ),
        (
            {CI: workflow("scripts/test"), "scripts/test": 'R=ci.txt\npip install -r "$R"\npytest', "ci.txt": ""},
            "-e . -r ci.txt",
        ),
        (
            {"tox.ini": "[testenv]\nextras =\n yaml\n docs: fast\ndependency_groups = unit\ncommands = pytest"},
            "-e '.[yaml]' --group unit",
        ),
        (
            {"tox.toml": '[env_run_base]\ndependency_groups = ["unit"]\ncommands = [["pytest", {}]]'},
            "-e . --group unit",
        ),
        (
            {"noxfile.py": "def tests(s):\n s.install('.[fast]', '--group', 'unit')\n s.run('pytest', *s.posargs)"},
            "-e '.[fast]' --group unit",
        ),
        ({"hatch.toml": "[envs.hatch-test]\nfeatures = ['yaml']"}, "-e '.[yaml]' --group dev"),
        ({"pyproject.toml": "", "setup.py": "setup(extras_require={'testing': []})"}, "-e '.[testing]'"),
        (
            {"pyproject.toml": "", "setup.cfg": "[metadata]\nname = a\n[options.extras_require]\ntest = b"},
            "-e '.[test]'",
        ),
        (
            {"pyproject.toml": "", "requirements.txt": "", "requirements-dev.txt": "", "docs/requirements.txt": ""},
            "-r requirements.txt -r requirements-dev.txt",
        ),
        (
            {"pyproject.toml": "", "requirements/base.txt": "", "requirements/test.txt": ""},
            "-r requirements/base.txt -r requirements/test.txt",
        ),
        ({"pyproject.toml": PACKAGE + "[tool.uv]\npackage = false"}, "-r pyproject.toml"),
        (
            {
                "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/old"]',
                "libs/a/pyproject.toml": OPTIONS,
                "libs/old/pyproject.toml": OPTIONS,
            },
            "-e ./libs/a --group libs/a/pyproject.toml:dev",
        ),
    ],
)
def test_what_is_installed(texts, installs):
    recipe = detect({"pyproject.toml": OPTIONS, **TESTS, **texts})
    assert recipe.setup[1].command.endswith(f'&& uv pip install {installs} --exclude-newer "$day"')
    assert commands(recipe.setup[1].fallback) == [f"uv pip install {installs}"]
    assert (recipe.tools, recipe.image, recipe.problems) == (("uv",), None, ())
    assert recipe.env["PATH"] == "$PWD/.venv/bin:$PATH"


@pytest.mark.parametrize(
    ("texts", "locked", "unlocked"),
    [
        (
            {"pyproject.toml": OPTIONS, "uv.lock": ""},
            "--no-default-groups --group dev >",
            "-r pyproject.toml --group dev",
        ),
        ({"pyproject.toml": POETRY, "poetry.lock": ""}, "--without-urls --with checks >", "poetry lock"),
        ({"pyproject.toml": OPTIONS, "pdm.lock": ""}, "-G default -G dev >", "uv pip install -e . --group dev"),
        (
            {"pyproject.toml": PACKAGE + "[tool.pdm.dev-dependencies]\ntest = ['a']", "pdm.lock": ""},
            "-G default -G test >",
            '["dev-dependencies"]["test"]',
        ),
        ({"Pipfile": "[dev-packages]\na = '*'", "Pipfile.lock": ""}, "--dev >", "pipenv lock"),
    ],
)
def test_a_lock_file_is_used_and_giving_it_up_is_said(texts, locked, unlocked):
    step, lock = detect(texts | TESTS).setup[1], list(texts)[1]
    assert locked in step.command and unlocked in step.fallback[1].command
    assert step.note.startswith(lock) and "unlocked" in step.note


def test_packages_that_are_named_lose_the_versions_that_would_conflict():
    tox = """
        [testenv]
        deps =
            freezegun>=1.2
            dj42: Django>=4.2,<4.3
            dj52: Django>=5.2
            py27: mock
            mysql: mysqlclient
            main: https://example.org/django.tar.gz
            tox-uv
            shop
        commands = pytest
        [pytest]
        addopts = --cov
    """
    recipe = detect({"pyproject.toml": PACKAGE, "tox.ini": tox, **TESTS})
    *_, named, editable = recipe.setup
    assert named.command == "uv pip install --no-config Django 'freezegun>=1.2' pytest pytest-cov"
    assert editable.fallback[0].command.endswith("--no-deps -e .")


@pytest.mark.parametrize(
    ("texts", "check"),
    [
        (TESTS, PYTEST),
        ({"tests.py": ""}, f"{PYTEST} ./tests.py"),
        ({"shop.py": ""}, None),
        ({"Makefile": "test: build\n\t./run"}, "make test"),
        ({"manage.py": "", "a/tests.py": ""}, "python3 manage.py test -v 2"),
        ({"src/manage.py": "", "src/a/tests.py": ""}, "cd src && python3 manage.py test -v 2"),
        ({"manage.py": "", "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = a", **TESTS}, PYTEST),
        (
            {
                CI: workflow("poetry run coverage run -p -m pytest -x -n 4 --cov tests -m 'not slow' tests | tee a"),
                **TESTS,
            },
            f"{PYTEST} -m 'not slow' tests",
        ),
        ({CI: workflow("pytest -m network", "pytest tests/test_a.py::test_one", "pytest tests/$A"), **TESTS}, PYTEST),
        (
            {CI: workflow("pytest tests/a", "pytest tests/b"), **{f"tests/{each}/test_a.py": "" for each in "abc"}},
            f"{PYTEST} tests/a tests/b",
        ),
        (
            {"tox.ini": "[testenv]\ncommands = {envpython} -m pytest --doctest-modules {posargs:tests}", **TESTS},
            f"{PYTEST} --doctest-modules tests",
        ),
        (
            {"hatch.toml": "envs.test.scripts.test = \"python -m unittest discover -p '*s.py' {args}\"", **TESTS},
            "python3 -m unittest discover -v -p '*s.py'",
        ),
        ({CI: workflow("python -m unittest tests.test_a.One.test_it"), **TESTS}, PYTEST),
        (
            {CI: workflow("django-admin test --settings tests.settings --parallel 4"), **TESTS},
            "python3 -m django test --settings=tests.settings -v 2",
        ),
        ({CI: workflow("coverage run ./runtests.py"), "runtests.py": "", **TESTS}, "python3 runtests.py"),
    ],
)
def test_the_check(texts, check):
    assert detect({"pyproject.toml": PACKAGE, **texts}).check == ((check,) if check else ())


def test_only_the_variables_that_can_hold_here_are_taken():
    env = {"MODE": "${{ matrix.mode }}", "KEY": "${{ secrets.KEY }}", "DB": "postgres://localhost", "FORCE_COLOR": "1"}
    step = {"run": "export PYTHONPATH=src\nHOME=/root TZ=UTC pytest", "env": env}
    recipe = detect({"pyproject.toml": PACKAGE, CI: workflow(step, strategy={"matrix": {"mode": ["a"]}}), **TESTS})
    own = {name: value for name, value in recipe.env.items() if not name.startswith(("UV_", "PATH"))}
    assert own == {"MODE": "a", "PYTHONPATH": "$PWD/src", "TZ": "UTC"}
    assert recipe.origins == {
        "tools": "pyproject.toml",
        "setup": "pyproject.toml",
        "env": f"pyproject.toml, {CI}",
        "check": CI,
    }


def test_a_job_is_read_as_it_runs_on_linux():
    matrix = {"os": ["windows-2025", "ubuntu-24.04"], "v": ["pypy3", "3.10"], "include": [{"v": "3.10", "x": "y"}]}
    text = workflow(
        {"run": "never", "if": "matrix.os == 'windows-2025'"},
        {"run": "a ${{ matrix.v }} ${{ matrix.none || matrix.x }} ${{ inputs.b }}", "if": "runner.os != 'macOS'"},
        {"uses": "a/b@v1", "with": {"v": "${{ matrix.v }}"}, "working-directory": "."},
        strategy={"matrix": matrix},
        defaults={"run": {"working-directory": "./api"}},
        **{"runs-on": "${{ matrix.os }}"},
    )
    (job,) = workflows.jobs(files_of({CI: text, COPILOT: workflow("a", **{"runs-on": "macos-15"})}))
    assert [(step.run, step.uses, step.inputs, step.folder) for step in job.steps] == [
        ("a 3.10 y ${{ inputs.b }}", "", {}, "api"),
        ("", "a/b", {"v": "3.10"}, ""),
    ]


@pytest.mark.parametrize(
    ("texts", "image"),
    [
        ({"pyproject.toml": PACKAGE + 'requires-python = ">=3.9"', ".python-version": "3.9"}, None),
        ({"pyproject.toml": PACKAGE + 'requires-python = ">=3.14"'}, "python:3.14-bookworm"),
        ({"pyproject.toml": POETRY.replace("^3.10", "~3.11")}, "python:3.11-bookworm"),
        ({"go.mod": ""}, "golang:1-bookworm"),
        ({"Cargo.toml": "", "crates/a/Cargo.toml": ""}, "rust:1-bookworm"),
        ({"go.mod": "", "pyproject.toml": PACKAGE}, None),
        ({"go.mod": "", DEVCONTAINER: '{"image": "example.org/go:1"}'}, "example.org/go:1"),
        ({DEVCONTAINER: '{"image": "debian", "features": {"example.org/features/python:1": {}}}'}, None),
    ],
)
def test_the_image(texts, image):
    assert detect(texts).image == image


def test_a_compiled_extension_is_built_again_when_its_sources_change():
    recipe = detect({"setup.py": "setup(ext_modules=[])", "Cargo.toml": "[dependencies]\npyo3 = '1'", **TESTS})
    assert {"*.c", "*.rs"} <= set(recipe.lock_files) and recipe.check == (PYTEST,)
    assert detect({"setup.py": "setup()"}).lock_files == ()


def test_every_project_is_set_up_and_none_stops_another():
    python = {
        f"{folder}/{path}": PACKAGE for folder in ("api", "jobs", "examples/a") for path in ("pyproject.toml", *TESTS)
    }
    others = {"web/package.json": NODE, "web/a.test.js": "", "cli/go.mod": "", "docs/go.mod": ""}
    recipe = detect({"pyproject.toml": "[dependency-groups]\nlint = []", **python, **others})
    assert recipe.check[0] == f'export PATH="$PWD"/api/.venv/bin:"$PATH" && cd api && {PYTEST}'
    assert [check.partition("cd ")[2].split()[0] for check in recipe.check] == ["api", "jobs", "web", "cli"]
    assert recipe.env["PATH"] == "$PWD/api/.venv/bin:$PWD/jobs/.venv/bin:$PWD/web/node_modules/.bin:$PATH"

    def ends_well(step):
        return step.command == "true" or (bool(step.fallback) and all(map(ends_well, step.fallback)))

    assert all(map(ends_well, recipe.setup))


def test_projects_beyond_the_limit_are_named():
    recipe = detect({f"part{number}/go.mod": "" for number in range(10)})
    assert len(recipe.check) == 8 and recipe.problems[0].endswith("and not part8, part9.")


def test_written_steps_come_first_and_detected_ones_stand_in_for_them():
    steps = ("sudo apt-get install a", "echo ${{ secrets.A }}", "uv sync\necho A=1 >> $GITHUB_ENV")
    project = {"pyproject.toml": OPTIONS, "go.mod": "", DEVCONTAINER: '{"postCreateCommand": "unused"}', **TESTS}
    recipe = detect(project | {COPILOT: workflow(*steps, job="copilot-setup-steps", env={"A": "$1"})})
    environment, apt, sync, probe, go = recipe.setup
    assert "uv venv" in environment.command and go.command == "go mod tidy"
    assert commands(apt.fallback) == ["true"] and apt.note
    assert sync.command.startswith("export GITHUB_ENV=/dev/null && bash -ec 'uv sync\n")
    assert sync.fallback == probe.fallback and "uv pip install -e . --group dev" in sync.fallback[0].command
    assert recipe.env["A"] == "$$1" and recipe.origins["setup"].startswith(COPILOT)


def test_a_development_container():
    settings = """{
        // "image": "old",
        "postCreateCommand": {"a": ["touch", "a b"], "b": "pip install ."}, /* a copy, which would hide edits */
        "onCreateCommand": "echo http://a ${containerWorkspaceFolder}",
        "containerEnv": {"A": "${localEnv:A:1}", "B": "${localEnv:B}", "HOME": "/a", "C": "/workspaces/shop/c"},
        "remoteEnv": {"PATH": "/usr/local/bin:${containerEnv:PATH}",},
    }"""
    recipe = detect({"pyproject.toml": PACKAGE, DEVCONTAINER: settings})
    _, *written, detected = commands(recipe.setup)
    assert written == ["echo http://a $PWD", "touch 'a b'", "pip install ."] and "uv pip install -e ." in detected
    own = {name: value for name, value in recipe.env.items() if not name.startswith("UV_")}
    assert own == {"A": "1", "C": "$PWD/c", "PATH": "$PWD/.venv/bin:/usr/local/bin:$PATH"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", "[project]\n\nname = \n"),
        ("tox.ini", "[testenv]\n\nno value\n"),
        (CI, "jobs:\n  a: b\n c: d\n"),
        (DEVCONTAINER, '{ /* a\n */\n"image" 1}'),
    ],
)
def test_a_malformed_file_is_named_with_its_line(path, text):
    recipe = detect({"pyproject.toml": PACKAGE, **TESTS, path: text})
    (problem,) = recipe.problems
    assert problem.startswith(f"{path} cannot be read") and "line 3" in problem
    assert recipe.check == (PYTEST,)


def test_text_from_a_repository_stays_text(tmp_path):
    odd = "a $(touch x)'; touch y"
    texts = {f"{odd}/{path}": "" for path in ("requirements.txt", "uv.lock", *TESTS)}
    texts |= {f"{odd}/pyproject.toml": OPTIONS + f'{json.dumps(odd)} = []\n[tool.uv]\ndefault-groups = "all"'}
    recipe = detect(texts | {"b/setup.py": "setup()"})
    (tmp_path / odd / ".venv").mkdir(parents=True)
    script = "uv() { :; }; python3() { :; }; " + " ".join(
        f"({each});" for each in [*every_command(recipe.setup), *recipe.check]
    )
    ran = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "Syntax" not in ran.stderr and (tmp_path / odd / ".venv/locked.txt").exists()
    assert not [*tmp_path.rglob("x"), *tmp_path.rglob("y")]


def with_one_value_replaced(value):
    yield from (7, "a\0 ['$(", [], [7, [7], {"a": 7}], {"a": {"b": 7}})
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from ({**value, key: each} for each in with_one_value_replaced(inner))
    elif isinstance(value, list) and value:
        yield from ([each] for each in with_one_value_replaced(value[0]))


def test_no_shape_of_valid_file_raises():
    tools = """
        [tool]
        uv = { default-groups = ["a"], conflicts = [[{ extra = "a" }]], workspace.members = ["a"] }
        poetry = { dependencies.python = "3", group.a.dependencies.b.optional = true, extras.a = [] }
        pdm = { dev-dependencies.a = ["b"], scripts.test.cmd = ["pytest"] }
        hatch.envs.default = { features = ["a"], scripts.test = ["pytest"], env-vars.A = "b" }
        tox = { env.a.commands = [["pytest", { default = ["a"] }]], env_run_base.set_env.A = "b", legacy_tox_ini = "" }
        pytest.ini_options.addopts = ["--cov"]
    """
    step = {"run": "pytest", "if": "a", "with": {"a": "b"}, "env": {"A": "b"}, "working-directory": "."}
    job = {"steps": [step], "strategy": {"matrix": {"a": ["b"], "include": [{"a": "b"}]}}, "container": {"image": "a"}}
    samples = {
        "pyproject.toml": tomllib.loads(OPTIONS + dedent(tools)),
        COPILOT: {"on": ["push"], "jobs": {"copilot-setup-steps": job}},
        DEVCONTAINER: {"image": "a", "features": {}, "onCreateCommand": {"a": ["b"]}, "remoteEnv": {"A": "b"}},
    }
    for path, sample in samples.items():
        for shape in with_one_value_replaced(sample):
            files = files_of({**TESTS, "pyproject.toml": PACKAGE, path: "text"})
            files.parse(path, lambda _, shape=shape: shape)
            recipe = detection.detect(files)
            assert not [each for each in recipe.problems if not each.startswith(path)], shape
            assert "\0" not in "".join([*every_command(recipe.setup), *recipe.check, *recipe.env.values()])


def test_the_benchmark_counts_a_project_by_the_tests_that_pass(tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(): ...\nclass TestB:\n    async def test_b(self): ...\n")
    (tmp_path / "a.py").write_text("def test_c(): ...\n")
    assert count_definitions(tmp_path, "python") == 2
    outcomes = [
        (True, 90, 5, 5, 180),
        (True, 89, 0, 11, 1),
        (True, 90, 0, 0, 181),
        (True, 0, 0, 0, 0),
        (False, 9, 0, 0, 9),
    ]
    assert [Outcome(*each).shortfall is None for each in outcomes] == [True, False, False, False, False]

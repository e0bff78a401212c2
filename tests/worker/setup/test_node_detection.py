"""Node projects' recipes, from their files."""

import json
import subprocess

import pytest

from worker.setup.detection import workflows
from worker.setup.detection.files import Files
from worker.setup.detection.node import project
from worker.setup.recipe import every_command

JEST = {"scripts": {"test": "jest"}}
COMPILED = {"main": "dist/index.js"}


def files_of(tree):
    """A dict is a JSON file's content, and a path that ends in a slash is that folder's package.json."""
    contents = {
        f"{path.lstrip('/')}package.json" if path.endswith("/") else path: (
            content if isinstance(content, str) else json.dumps(content)
        ).encode()
        for path, content in tree.items()
    }
    read = {path: content for path, content in contents.items() if project.reads(path) or workflows.reads(path)}
    return Files(list(contents), read)


def recipe_of(tree):
    return project.detect(files_of(tree))


def ci(*runs, versions=None):
    steps = [{"uses": "actions/setup-node@v4", "with": {"node-version": "${{ matrix.node }}"}}]
    job = {"strategy": {"matrix": {"node": versions or []}}, "steps": steps + [{"run": each} for each in runs]}
    return {".github/workflows/ci.yml": {"on": "push", "jobs": {"test": job}}}


@pytest.mark.parametrize(
    ("manifest", "others", "tool", "install"),
    [
        ({}, {}, "npm", "npm install --no-package-lock"),
        ({}, {"package-lock.json": {}}, "npm", "npm ci"),
        ({"packageManager": "npm@11.1.0"}, {"yarn.lock": "", "package-lock.json": {}}, "npm@11.1.0", "npm ci"),
        ({}, {"yarn.lock": "", "package-lock.json": {}, **ci("npm ci")}, "npm", "npm ci"),
        ({}, {"yarn.lock": "", "package-lock.json": {}}, "yarn@1", "yarn install --frozen-lockfile"),
        ({}, {"yarn.lock": "__metadata:\n  version: 6\n"}, "yarn@3", "yarn install --immutable"),
        ({"packageManager": "yarn@4.4.1"}, {"yarn.lock": ""}, "yarn@4.4.1", "yarn install --immutable"),
        ({}, {"yarn.lock": "", ".yarnrc.yml": "yarnPath: .yarn/y.cjs"}, "yarn", "yarn install --immutable"),
        ({}, {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8", "pnpm install --frozen-lockfile"),
        ({}, {"pnpm-lock.yaml": "lockfileVersion: '9.0'"}, "pnpm@10", "pnpm install --frozen-lockfile"),
        ({}, {"pnpm-workspace.yaml": "allowBuilds: {}"}, "pnpm@11", "pnpm install --no-frozen-lockfile --no-lockfile"),
        ({"packageManager": "pnpm@9.1.0+sha512.ab"}, {"pnpm-lock.yaml": ""}, "pnpm@9.1.0", "pnpm install --frozen"),
        ({"devEngines": {"packageManager": [{"name": "pnpm", "version": "^11"}]}}, {}, "pnpm@^11", "pnpm install"),
        ({"packageManager": "pnpm@$(id)"}, {}, "pnpm@10", "pnpm install"),
        ({}, {"bun.lockb": ""}, "bun", "bun install --frozen-lockfile"),
    ],
)
def test_the_package_manager_is_the_projects_own(manifest, others, tool, install):
    recipe = recipe_of({"/": JEST | manifest, **others})
    assert recipe.tools[-1] == tool
    assert recipe.setup[0].command.startswith(install)


def test_a_manager_that_only_a_script_calls_is_brought_too():
    assert recipe_of({"/": {"scripts": {"test": "xo && yarn jest", "docs": "pnpm a"}}}).tools[1:] == ("yarn", "npm")


def test_each_attempt_to_install_says_what_it_gave_up():
    [usual] = recipe_of({"/": JEST, "package-lock.json": {}}).setup
    locked, scripts = usual.fallback
    [unlocked] = locked.fallback
    [without_lock] = unlocked.fallback
    assert locked.command.startswith("npm ci --ignore-scripts") and not usual.note
    assert "installed unlocked" in locked.note and unlocked.command.startswith("npm install --ignore-scripts")
    assert "package-lock.json was ignored" in unlocked.note and "--no-package-lock" in without_lock.command
    assert scripts.command == "npm rebuild" and "An install script failed" in scripts.note


@pytest.mark.parametrize(
    ("manifest", "others", "wanted", "origin"),
    [
        ({}, {}, "20 || 22 || 24", "package.json"),
        ({"engines": {"node": ">= 6"}}, {}, "20 || 22 || 24", "package.json"),
        ({"engines": {"node": ">=22.12.0"}}, {}, "^22.12 || 24", "package.json"),
        ({"engines": {"node": "16.x"}}, {}, "16", "package.json"),
        ({"engines": {"node": "18.17.1"}}, {}, "18.17.1", "package.json"),
        ({"volta": {"node": "20.1.0"}}, {}, "20.1.0", "package.json"),
        ({"devEngines": {"runtime": {"name": "node", "version": "^24"}}}, {}, "^24", "package.json"),
        ({"packageManager": "pnpm@11.0.0"}, {}, "^22.13 || 24", "package.json"),
        ({}, {"package-lock.json": {"a": {"engines": {"node": ">=22"}}}}, "22 || 24", "package.json"),
        ({}, {".nvmrc": "# ours\r\nv18.19.0\r\n", **ci("npm test", versions=["22"])}, "18.19.0", ".nvmrc"),
        ({}, {".nvmrc": "lts/Iron"}, "lts/iron", ".nvmrc"),
        ({}, {".tool-versions": "python 3.12\nnodejs 22.3.0"}, "22.3.0", ".tool-versions"),
        ({}, {"mise.toml": "[tools]\nnode = '22'"}, "22", "mise.toml"),
        ({}, ci("npm test", versions=["0.10", "20.x", "22.x", "25"]), "22", ".github/workflows/ci.yml"),
        ({}, {"yarn.lock": "", **ci("yarn test", versions=["14", "16"])}, "16", ".github/workflows/ci.yml"),
        ({}, ci("npm test", versions=["14", "16"]), "20 || 22 || 24", "package.json"),
        ({}, ci("npm test", versions=["lts/*"]), "24", ".github/workflows/ci.yml"),
        ({}, ci("npm run deploy", versions=["14"]), "20 || 22 || 24", "package.json"),
    ],
)
def test_node_is_one_that_the_project_and_its_tools_run_on(manifest, others, wanted, origin):
    recipe = recipe_of({"/": JEST | manifest, **others})
    assert recipe.tools[0] == f"node@{wanted}"
    assert recipe.origins["tools"].startswith(origin)


@pytest.mark.parametrize(
    ("scripts", "checks"),
    [
        ({"test": "cross-env TZ=UTC nyc mocha"}, ["npm run test"]),
        ({"test": "tsc --noEmit && c8 --all true -x cypress/ mocha"}, ["c8 --all true -x cypress/ mocha"]),
        ({"test": "node test.js"}, ["npm run test"]),
        ({"test": 'echo "Error: no test specified" && exit 1'}, []),
        ({"test": "playwright test"}, []),
        ({"test": "xo && ava && tsd"}, ["ava"]),
        ({"test": "standard --env mocha && node test.js | tap-spec"}, ["node test.js"]),
        ({"test": "xo && mocha 2>&1 | tee log"}, ["mocha 2>&1 | tee log"]),
        ({"test": "eslint . && mocha -g 'a && b; c'"}, ["mocha -g 'a && b; c'"]),
        ({"test": "eslint . && export A=1 && cd src && mocha"}, ["export A=1 && cd src && mocha"]),
        ({"test": "xo; for f in a b; do echo $f; mocha $f; done"}, ["for f in a b; do echo $f; mocha $f; done"]),
        ({"test": "node server.js & sleep 1 && mocha"}, ["npm run test"]),
        ({"test": "xo && mocha $npm_package_config_files"}, ["npm run test"]),
        ({"pretest": "npm run lint", "lint": "x", "test": "npm run t2", "t2": "tape t"}, ["npm run t2"]),
        ({"pretest": "npm run build", "build": "x", "test": "tap"}, ["npm run build", "tap"]),
        (
            {"test": "run-s test:*", "test:a": "jest", "test:b": "ava", "test:e2e": "x"},
            ["npm run test:a", "npm run test:b"],
        ),
        ({"test": "cross-env A='b c' npm run t2", "t2": "xo && ava"}, ["export A='b c' && ava"]),
        ({"test": "jest --watchAll --ci"}, ["jest --ci"]),
        ({"test": "karma start", "test:unit": "mocha"}, ["npm run test:unit"]),
        ({"test": "npm test", "it's a test": "jest"}, ["npm run 'it'\"'\"'s a test'"]),
        ({"test": "jest", "prepare": "husky && npm run build", "build": "tsc"}, ["npm run build", "npm run test"]),
        ({"test": "mocha dist/test", "build": "tsc"}, ["npm run build", "npm run test"]),
    ],
)
def test_checks_run_the_unit_tests_and_nothing_that_could_hide_them(scripts, checks):
    assert list(recipe_of({"/": {"scripts": scripts, "devDependencies": {"a": "1"}}}).check) == checks


@pytest.mark.parametrize(
    ("manifest", "others", "checks"),
    [
        ({}, {}, ["npm run test"]),
        (COMPILED, {"test/a.js": ""}, ["npm run build", "npm run test"]),
        (COMPILED, {"test/a.js": "", "dist/index.js": ""}, ["npm run test"]),
        (COMPILED, {"src/a.test.ts": ""}, ["npm run test"]),
        (COMPILED, ci("npm test", "npm run build"), ["npm run test"]),
        ({}, ci("npm ci\nnpm run build --if-present\nnpm test"), ["npm run build", "npm run test"]),
        ({"scripts": {"test": "jest", "build": "next build"}}, ci("npm run build", "npm test"), ["npm run test"]),
        ({"scripts": {"test": "vitest", "unit": "vitest a", "e2e": "vitest b"}}, ci("npm run unit"), ["npm run unit"]),
        ({"scripts": {}}, ci("npx vitest run"), ["npx vitest run"]),
        ({"scripts": {}, "devDependencies": {"vitest": "4"}}, {"a.test.ts": ""}, ["vitest run"]),
        ({"scripts": {"test": "xo && ava"}, "packageManager": "yarn@4.0.0"}, {}, ["yarn exec ava"]),
    ],
)
def test_workflows_and_entry_points_tell_what_to_build_and_run(manifest, others, checks):
    assert list(recipe_of({"/": {"scripts": {"test": "jest", "build": "tsc"}} | manifest, **others}).check) == checks


WORKSPACE = {
    "packages/app/": {"name": "app", "dependencies": {"@a/core": "*"}, "scripts": {"test": "jest", "build": "x"}},
    "packages/core/": {"name": "@a/core", **COMPILED, "scripts": {"test": "jest", "build": "tsc"}},
    "packages/core/fixtures/one/": JEST,
    "examples/one/": JEST,
}
BUILD, CORE, APP = (
    "cd packages/core && npm run build",
    *(f"cd packages/{each} && npm run test" for each in ("core", "app")),
)


@pytest.mark.parametrize(
    ("test", "checks"),
    [
        ("", [BUILD, CORE, APP]),
        ("turbo run lint test", [BUILD, CORE, APP]),
        ("npm test --workspaces --if-present", [BUILD, CORE, APP]),
        ("nx run-many --targets=build,test --exclude=app", [BUILD, CORE]),
        ("lerna run test --scope '@a/*'", [BUILD, CORE]),
        ("npm --prefix packages/app test", [BUILD, APP]),
        ("cd packages/app && npm test", [BUILD, APP]),
        ("vitest", [BUILD, "npm run test"]),
    ],
)
def test_a_workspace_is_installed_once_and_its_members_are_tested_apart(test, checks):
    recipe = recipe_of({"/": {"workspaces": ["packages/**", "examples/*"], "scripts": {"test": test}}, **WORKSPACE})
    assert len(recipe.setup) == 1
    assert list(recipe.check) == checks


def test_many_members_share_a_check_that_goes_on_after_a_failure(tmp_path):
    names = ["a", "b c", "$(d)", "e", "f", "g"]
    script = {"scripts": {"test": "xo && sh run"}}
    [check] = recipe_of({"/": {"workspaces": ["*"]}, **{f"{name}/": script for name in names}}).check
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "run").write_text(f"echo '{name}'; exit {int(name == 'a')}")
    result = subprocess.run(["sh", "-c", check], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()) == (1, sorted(names))


def test_a_project_in_a_folder_is_found_unless_it_is_an_example():
    recipe = recipe_of({"web app/": JEST, "web app/yarn.lock": "", "docs/": JEST, "examples/a/": JEST, "assets/": {}})
    assert recipe.check == ("cd 'web app' && yarn run test",)
    assert all(each.startswith(("cd 'web app' && ", "true")) for each in every_command(recipe.setup))
    assert recipe.env["PATH"] == "$PWD/web app/node_modules/.bin:$PATH"
    assert recipe.origins["setup"] == "web app/package.json, web app/yarn.lock"
    assert recipe_of({"docs/": JEST}) is None


def test_downloads_from_other_hosts_are_skipped():
    env = recipe_of({"/": JEST | {"devDependencies": {"cypress": "1"}}, "yarn.lock": "\npuppeteer@^2:\n"}).env
    assert env["CYPRESS_INSTALL_BINARY"] == "0" and env["PUPPETEER_SKIP_DOWNLOAD"] == "1"
    assert "HUSKY" not in env


def test_tests_get_the_time_zone_that_ci_gives_them_and_none_of_its_other_variables():
    [(path, workflow)] = ci("npm test").items()
    env = recipe_of({"/": JEST, path: workflow | {"env": {"TZ": "Asia/Tokyo", "NODE_ENV": "production"}}}).env
    assert env["TZ"] == "Asia/Tokyo" and "NODE_ENV" not in env


def test_a_malformed_manifest_is_named_with_its_line():
    files = files_of({"/": '{\n"scripts": {,}}', "web/": JEST})
    assert project.detect(files).check == ("cd web && npm run test",)
    assert "(at line 2)" in files.problems["package.json"]


@pytest.mark.parametrize("odd", [None, 1, "", "'", "\0", "cd", ") {", "npm -C", [], [[]], {"test": 1}, {"node": []}])
def test_no_shape_of_manifest_raises(odd):
    keys = "name main exports bin workspaces dependencies engines devEngines volta packageManager"
    manifest = dict.fromkeys(keys.split(), odd) | {"scripts": {"pretest": odd, "test": "jest"}}
    recipe = recipe_of({"/": manifest, "a/": manifest, ".nvmrc": odd, "pnpm-workspace.yaml": {"packages": odd}})
    assert recipe.check
    assert recipe_of({"/": {"scripts": odd, "dependencies": {"a": odd}}}).check == ()

"""The package as users get it: installed in an environment of its own, away from the checkout."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.rig.daemons import plant_decoys

CHECKOUT = Path(__file__).parents[3]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--installer=uv", "--outdir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


def check_demo(done):
    assert done.stderr == ""
    assert "Scripted: the model" in done.stdout
    assert "1 new failure: `tests/greets_by_name.test`." in done.stdout
    assert "Checks passed. TAP: 2 passed. 1 new test fails without this change." in done.stdout
    assert "Merged to main:" in done.stdout
    assert done.stdout.count("gate.approved") == 3


def test_the_demo_passes_from_a_wheel_and_from_a_git_url(wheel, tmp_path):
    programs = tmp_path / "environment" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent, cwd=tmp_path)
    uv, pip = (sys.executable, "-P", "-m", "uv", "pip"), (sys.executable, "-P", "-m", "pip")
    there, pins = ("--python", programs / "python"), ("-c", CHECKOUT / "requirements.txt")
    plant_decoys(tmp_path)

    run(*uv, "install", *there, *pins, wheel, cwd=tmp_path)
    check_demo(run(programs / "signalbox", "demo", cwd=tmp_path))

    run(*uv, "uninstall", *there, "signalbox-agent", cwd=tmp_path)
    run(*pip, *there, "install", "--no-compile", *pins, f"git+{CHECKOUT.as_uri()}", cwd=tmp_path)
    check_demo(run(programs / "signalbox", "demo", cwd=tmp_path))


def test_the_wheel_holds_every_file_of_the_shipped_skills(wheel):
    folder = "worker/skills/builtin/"
    shipped = {name for name in ZipFile(wheel).namelist() if name.startswith(folder)}
    assert f"{folder}slides/SKILL.md" in shipped
    assert shipped == {str(file.relative_to(CHECKOUT)) for file in (CHECKOUT / folder).rglob("*") if file.is_file()}

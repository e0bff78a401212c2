"""The package as users get it: installed in an environment of its own, away from the checkout."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.rig.daemons import plant_decoys

CHECKOUT = Path(__file__).parents[2]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_the_demo_passes(source, tmp_path):
    programs = tmp_path / "environment" / "bin"
    run(sys.executable, "-m", "venv", programs.parent, cwd=tmp_path)
    run(programs / "pip", "install", "--quiet", "-c", CHECKOUT / "requirements.txt", source(tmp_path), cwd=tmp_path)
    plant_decoys(tmp_path)
    assert "Merged to main:" in run(programs / "signalbox", "demo", cwd=tmp_path)


def test_the_wheel_holds_every_file_of_the_shipped_skills(tmp_path):
    folder = "worker/skills/builtin/"
    shipped = {name for name in ZipFile(built_wheel(tmp_path)).namelist() if name.startswith(folder)}
    assert f"{folder}slides/SKILL.md" in shipped
    assert shipped == {str(file.relative_to(CHECKOUT)) for file in (CHECKOUT / folder).rglob("*") if file.is_file()}

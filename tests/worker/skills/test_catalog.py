import asyncio
import re

from adapters.git import Git
from rules.protected import protected_paths
from signalbox.config.model import load_config
from signalbox.demo.remote import BareRepository, run_git
from signalbox.doctor.findings import Section
from signalbox.doctor.skills import examine_skills
from tests.support.builders.skills import document, write_skill
from worker.settings import SkillSettings
from worker.skills import catalog, repository
from worker.skills.unpacking import unpack

SHIPPED = {"ci-repair", "code-review", "image", "report", "research", "slides", "video", "web-page"}


def gather(base=None, **settings):
    return asyncio.run(catalog.gather(SkillSettings(**settings), base))


def test_the_shipped_skills_are_well_formed_briefly_listed_and_have_the_files_they_name(tmp_path):
    found = gather()
    assert ({skill.document.name for skill in found.skills}, found.skipped) == (SHIPPED, [])
    assert len(catalog.listing(found.skills).encode()) < 600
    for skill in found.skills:
        named = re.findall(r"\$SCRATCH/skills/[\w-]+/([\w/.]+)", skill.document.procedure)
        assert asyncio.run(unpack(skill, tmp_path)).copied == named


def test_every_folder_that_skills_are_read_from_is_protected():
    scripts = [f"{folder}/release/scripts/tag.sh" for folder in repository.FOLDERS]
    assert protected_paths(scripts) == scripts


def test_sources_and_single_skills_can_be_turned_off(tmp_path):
    remote = BareRepository(tmp_path / "remote", {".agents/skills/theirs/SKILL.md": document("theirs")})
    base = (Git(remote.path), "main")
    write_skill(tmp_path / "own", "by-hand", extra="disable-model-invocation: true\n")
    write_skill(tmp_path / "own", "broken", "no front matter")

    def names(**settings):
        return {skill.document.name for skill in gather(base, folders=[tmp_path / "own"], **settings).skills}

    assert names(builtin=False) == {"theirs"}
    assert names(repository=False) == SHIPPED
    assert names(disabled=["theirs", "video"]) == SHIPPED - {"video"}
    assert gather(folders=[tmp_path / "own"], disabled=["broken"]).skipped == []


def test_a_repositorys_links_are_not_followed_and_its_scripts_stay_executable(tmp_path):
    work = tmp_path / "work"
    home = write_skill(work / ".agents/skills", "release")
    (home / "tag.sh").touch(0o755)
    (home / "notes.md").symlink_to("../../../docs/loose/SKILL.md")
    write_skill(work / "docs", "loose")
    write_skill(work / ".agents/skills", "huge", procedure="x" * 300_000)
    (work / ".claude/skills").mkdir(parents=True)
    (work / ".claude/skills/loose").symlink_to("../../docs/loose")
    (work / ".claude/skills/release").symlink_to("../../.agents/skills/release")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add skills"]):
        run_git(work, *command)

    found = gather((Git(work / ".git"), "HEAD"), builtin=False)
    assert [(each.name, each.problem[:12]) for each in found.skipped] == [
        ("huge", "it is larger"),
        ("loose", "it is a link"),
    ]
    (skill,) = found.skills
    assert asyncio.run(unpack(skill, tmp_path)).left_out == ["notes.md (a link)"]
    assert (tmp_path / "skills/release/tag.sh").stat().st_mode & 0o100


def test_many_skills_are_shortened_and_then_left_off_the_list(tmp_path):
    for number in range(205):
        write_skill(tmp_path, f"skill-{number:03}", description="é" * 1000)
    found = gather(folders=[tmp_path], builtin=False)
    assert len(found.skills) == 200 and "only the first 200" in found.skipped[0].problem
    few, all_of_them = catalog.listing(found.skills[:10]), catalog.listing(found.skills)
    assert len(few.split("\n")) == 10 and few.endswith("é…")
    assert all_of_them.endswith("lists them all.")
    assert max(len(few.encode()), len(all_of_them.encode())) <= catalog.MAX_LISTING_BYTES


def test_doctor_names_a_broken_skill_a_missing_folder_and_a_missing_key(tmp_path):
    write_skill(tmp_path / "skills", "release", document("other"))
    config = tmp_path / "signalbox.toml"
    config.write_text('[skills]\nfolders = ["skills", "absent"]\nimages = {provider = "openai", name = "painter"}')
    findings = asyncio.run(examine_skills(Section("signalbox", 5, ""), load_config(config)))
    _, broken, absent, key = verdicts = [each.verdict for each in findings]
    assert [each.status for each in verdicts] == ["ok", "warning", "failed", "failed"]
    assert broken.detail.startswith(f"{tmp_path}/skills/release/SKILL.md:2: ")
    assert (absent.fix, key.fix) == ("correct skills.folders", "set OPENAI_API_KEY")

"""The operator's skills, and the image model's key. No picture is asked for, since each costs money."""

from adapters.text import counted
from signalbox.config.model import Config
from signalbox.doctor.findings import Finding, Section, failed_with, ok, warning
from signalbox.errors import Problem
from worker.skills import catalog
from worker.tools.skills.make_deck import has_media_extra


async def examine_skills(section: Section, config: Config) -> list[Finding]:
    settings = config.skills
    found = await catalog.gather(settings)
    decks = "" if has_media_extra() else ' (slides need the extra "media")'
    verdicts = [ok(f"{counted(len(found.skills), 'skill')} on this machine{decks}")]
    for each in found.skipped:
        verdict = failed_with(Problem(str(each)), "correct that line")
        verdicts.append(warning(verdict.detail, verdict.fix or "") if each.name else verdict)
    findings = [section.note("skills", verdict) for verdict in verdicts]
    if images := settings.images:
        verdict = failed_with(Problem(images.problem), "") if images.problem else ok(f"{images.name}, not called")
        findings.append(section.note("images", verdict))
    return findings

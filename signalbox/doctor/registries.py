"""Each repository's registries. None is contacted, and nothing is said of what is not configured."""

from signalbox.config.model import Config
from signalbox.doctor.findings import Finding, Section, Verdict, failed_with, ok, warning
from signalbox.errors import Problem
from worker.setup.settings import BuildSettings


def examine_registries(section: Section, config: Config) -> list[Finding]:
    return [
        section.note(f"{name} registries", _judge_registries(settings, config))
        for name, settings in config.repos.items()
        if settings.registries
    ]


def _judge_registries(settings: BuildSettings, config: Config) -> Verdict:
    for registry in settings.registries:
        if registry.problem:
            return failed_with(Problem(registry.problem), "set its token")
    for registry in settings.registries:
        if registry.token and registry.url.startswith("http:") and not registry.target.is_loopback:
            return warning(f"{registry.url} is sent its token unencrypted", "give its https:// URL")
    if config.worker.sandbox == "none":
        return warning("with no sandbox, registries are not served", 'set worker.sandbox = "auto"')
    return ok(f"{', '.join(each.url for each in settings.registries)}; tried only by --repo")

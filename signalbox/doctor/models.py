"""One tiny real call to each model."""

import asyncio
import re
from collections import defaultdict

from adapters.llm.lazy import LazyModel
from adapters.llm.messages import Input, ToolSpec
from adapters.llm.settings import NO_MODEL, ModelSettings
from adapters.llm.window import window_of
from signalbox.config.model import Config
from signalbox.config.secrets_file import SecretsFile
from signalbox.doctor.embedder import examine_embedder
from signalbox.doctor.findings import Finding, Section, Verdict, failed, failed_with, ok, warning
from signalbox.errors import Problem

_READY = ToolSpec("ready", "Says that you are ready.", {"type": "object", "properties": {}})
_INSTRUCTIONS = "This is a connection test."


async def examine_models(section: Section, config: Config) -> list[Finding]:
    roles: dict[ModelSettings, list[str]] = defaultdict(list)
    for role, settings in (dict(config.models) | {"default": config.models.for_work}).items():
        if isinstance(settings, ModelSettings):
            roles[settings].append(role)
    calls = (
        section.examine(
            "model" if "default" in names else f"model for {names[0]}",
            _call(settings, config, needs_tools="default" in names),
            f"check [models.{names[0]}], and that {_without_credentials(settings.address) or settings.provider} is up",
        )
        for settings, names in roles.items()
    )
    absent = [] if config.models.for_work else [section.note("model", failed_with(Problem(NO_MODEL), ""))]
    return [*absent, *await asyncio.gather(*calls), *await examine_embedder(section, config)]


async def _call(settings: ModelSettings, config: Config, *, needs_tools: bool) -> Verdict:
    if missing := settings.missing:
        where = f" in {SecretsFile(config).path}" if missing.variable else ""
        return failed(f"{settings.name} has no {missing.what}", missing.fix + where)
    model = LazyModel(settings)
    request, tools = ("Call the tool `ready`.", [_READY]) if needs_tools else ("Say OK.", [])
    try:
        caveat = (await model.load()).caveat
        reply = (await model.complete(_INSTRUCTIONS, [Input(text=request)], tools)).reply
    finally:
        await model.close()
    answered = f"{settings.name} ({settings.provider}) answered"
    if needs_tools and not any(call.name == _READY.name and not call.fault for call in reply.calls):
        return warning(
            f"{answered}, but did not call the tool that it was asked to",
            "workers act only through tools, so turn tool calling on in the server, or use another model",
        )
    if settings.provider == "ollama" and settings.context_tokens is None:
        return warning(
            f"{answered}, but Ollama silently drops what does not fit its context, which can be as small as 4k tokens",
            "raise OLLAMA_CONTEXT_LENGTH on the server, and set context_tokens to the same number",
        )
    from adapters.llm.reasoning import ignored_in  # the call has loaded its libraries, off the event loop

    window = window_of(settings)
    details = f"Its window is {window.tokens:,} tokens ({window.origin})"
    if caveat := caveat or ignored_in(reply, settings):
        return warning(f"{answered}, but {caveat.problem}. {details}", caveat.fix)
    details += f", and reasoning is {settings.reasoning}" if settings.reasoning else ""
    return ok(f"{answered}{', and can call tools' if needs_tools else ''}. {details}")


def _without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url)

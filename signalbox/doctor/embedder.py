"""One real embedding, which also downloads a local model before a ticket has to wait for it."""

from adapters.llm.embedders import open_embedder
from adapters.llm.settings import EmbeddingSettings
from signalbox.config.model import Config
from signalbox.doctor.findings import Finding, Section, Verdict, ok


async def examine_embedder(section: Section, config: Config) -> list[Finding]:
    if not (settings := config.models.embedding):
        return []
    return [await section.examine("model for embedding", _embed(settings, config), "check [models.embedding]")]


async def _embed(settings: EmbeddingSettings, config: Config) -> Verdict:
    embedder = open_embedder(settings.model_copy(update={"timeout_seconds": 3600}), config.data_dir)  # --timeout rules
    try:
        (vector,) = await embedder.embed(["This is a connection test."])
    finally:
        await embedder.close()
    return ok(f"{settings.name} ({settings.provider}) gave a vector of {len(vector)} numbers")

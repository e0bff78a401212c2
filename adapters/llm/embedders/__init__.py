"""The embedders. Neither loads a library before its first use."""

from pathlib import Path

from adapters.llm.embedders.local import LocalEmbedder
from adapters.llm.embedders.remote import RemoteEmbedder
from adapters.llm.embedding import Embedder
from adapters.llm.settings import EmbeddingSettings


def open_embedder(settings: EmbeddingSettings, data_dir: Path) -> Embedder:
    return LocalEmbedder(settings, data_dir) if settings.provider == "local" else RemoteEmbedder(settings)

"""An ONNX model in this process, through fastembed."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.llm.embedding import Embedded, Embedder, Vector, embeddable, normalised
from adapters.llm.messages import ModelFailure
from adapters.llm.settings import EmbeddingSettings
from adapters.redaction import redact
from adapters.text import one_line

if TYPE_CHECKING:
    from fastembed import TextEmbedding

# Without it, every caller would start the same failing download.
_RELOAD_SECONDS = 300
_MODEL_FILES = ("onnx/model.onnx", "model.onnx")


class LocalEmbedder(Embedder):
    def __init__(self, settings: EmbeddingSettings, data_dir: Path) -> None:
        self.name = settings.name
        self._settings = settings
        self._data_dir = data_dir
        self._model: Future[TextEmbedding] | None = None
        self._reloads_at = math.inf
        self._turn = asyncio.Lock()  # one thread at a time, so that many workers cannot take every core

    async def embed_counted(self, texts: Sequence[str]) -> Embedded:
        if not texts:
            return Embedded([])
        seconds = self._settings.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                model = await asyncio.wrap_future(self._loaded())
                async with self._turn:
                    return Embedded(await asyncio.to_thread(_embed, model, texts))
        except TimeoutError:
            doing = "answer" if self._model and self._model.done() else "finish downloading and loading"
            raise ModelFailure(f"{self.name}: it did not {doing} in {seconds:g} seconds", is_transient=True) from None
        except ModelFailure:
            raise
        except Exception as error:  # the hub, the tokenizer and ONNX Runtime each have errors of their own
            cause = one_line(redact(str(error)), 200)
            fix = "check its folder" if self._settings.folder else "check its name, and that the model hub is in reach"
            raise ModelFailure(f"{self.name}: it could not be run ({cause}); {fix}", is_transient=True) from error

    async def close(self) -> None:
        self._model = None

    def _loaded(self) -> "Future[TextEmbedding]":
        if self._model is None or time.monotonic() >= self._reloads_at:
            self._model, self._reloads_at = Future(), math.inf
            self._model.set_running_or_notify_cancel()  # a caller that gives up does not end the download
            # Not the loop's executor, which would hold a shutdown until the download ended.
            threading.Thread(target=self._load_into, args=(self._model,), daemon=True).start()
        return self._model

    def _load_into(self, future: "Future[TextEmbedding]") -> None:
        try:
            future.set_result(_load(self._settings, self._data_dir))
        except Exception as error:
            self._reloads_at = time.monotonic() + _RELOAD_SECONDS
            future.set_exception(error)


def _embed(model: "TextEmbedding", texts: Sequence[str]) -> list[Vector]:
    return [normalised(vector.tolist()) for vector in model.embed(map(embeddable, texts), batch_size=8)]


def _load(settings: EmbeddingSettings, data_dir: Path) -> "TextEmbedding":
    os.environ.setdefault("TQDM_DISABLE", "1")  # a progress bar would break the log's lines of JSON
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError:
        fix = 'run pip install ".[embeddings]" in Signalbox\'s source folder and environment, then restart'
        raise ModelFailure(
            f"{settings.name}: the embeddings extra is not installed; {fix}", is_transient=False
        ) from None
    folder = data_dir / settings.folder.expanduser() if settings.folder else None
    name, file = settings.name, _model_file(folder) if folder else _MODEL_FILES[0]
    known = {each["model"].lower(): each["model_file"] for each in TextEmbedding.list_supported_models()}
    if folder and known.get(name.lower()) != file:
        name = str(folder / file)
    if name.lower() not in known:
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0, model_file=file)
    return TextEmbedding(name, str(data_dir / "models"), threads=1, specific_model_path=folder and str(folder))


def _model_file(folder: Path) -> str:
    for file in _MODEL_FILES:
        if (folder / file).is_file():
            return file
    fix = "set folder to an ONNX model's, with its tokenizer.json and tokenizer_config.json"
    raise ModelFailure(f"{folder} holds no {' or '.join(_MODEL_FILES)}; {fix}", is_transient=False)

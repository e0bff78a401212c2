"""Which of a run's images its prompt shows. They are costly, and the model can read each again, so they go first."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from adapters.llm.messages import Image, Message, Reply
from adapters.text import counted

MAX_SHOWN = 16
"""Images: those in one request to the model. They also take at most 30% of its window, and the oldest are dropped."""
_WINDOW_PERCENT = 30


@dataclass
class ShownImages:
    """Of one prompt, which grows."""

    window: int  # in tokens
    first_step: int  # the images of earlier steps are dropped
    _shown: list[tuple[int, Image]] = field(default_factory=list)  # with their steps
    _seen: int = 0  # those that a reply follows

    @property
    def tokens(self) -> int:
        return sum(image.tokens for _, image in self._shown)

    def admit(self, message: Message, step: int) -> Message:
        """With only the images that fit. What arrives between two replies shares one allowance."""
        if isinstance(message, Reply):
            self._seen = len(self._shown)
            return message
        kept = []
        for image in message.images if step >= self.first_step else ():
            if self._fits([*self._shown[self._seen :], (step, image)]):
                self._shown.append((step, image))
                kept.append(image)
        if left_out := len(message.images) - len(kept):
            news = f"[signalbox] To save room, this is shown without {counted(left_out, 'image')}; read_file shows one."
            return message.model_copy(update={"text": f"{message.text}\n{news}", "images": tuple(kept)})
        return message

    def after_surplus(self) -> int | None:
        """The step to start from, if there are too many. Half go at once, since each drop costs the cache."""
        if self._fits(self._shown):
            return None
        oldest = next((at for at in range(1, self._seen) if self._fits(self._shown[at:] * 2)), self._seen)
        return self._shown[oldest - 1][0] + 1

    def after_seen(self) -> int | None:
        """The step to start from to drop those that the model has seen, if there are any."""
        return self._shown[self._seen - 1][0] + 1 if self._seen else None

    def after_all(self) -> int | None:
        return self._shown[-1][0] + 1 if self._shown else None

    def _fits(self, shown: list[tuple[int, Image]]) -> bool:
        tokens = sum(image.tokens for _, image in shown)
        return len(shown) <= 1 or (len(shown) <= MAX_SHOWN and tokens <= self.window * _WINDOW_PERCENT // 100)


def images_of(message: Message) -> tuple[Image, ...]:
    return () if isinstance(message, Reply) else message.images


def with_pixels(message: Message, pixels: Mapping[str, bytes]) -> Message:
    images = tuple(image.model_copy(update={"data": pixels[image.sha256]}) for image in images_of(message))
    return message.model_copy(update={"images": images}) if images else message

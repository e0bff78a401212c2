"""Which of a prompt's images a model is sent, as its settings say and as its refusals show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Self

from adapters.llm.failures import ImageFault
from adapters.llm.messages import Image, Input, Message, Reply
from adapters.llm.settings import ModelSettings

BLIND = "[An image is left out here, because you cannot see images. Do not guess what it shows.]"
REFUSED = "[An image is left out here, because the model's provider refused it. Do not guess what it shows.]"
TOO_MANY = "[An image is left out here, because the model's provider takes no more at once.]"

# Some servers drop an image for these without a word.
_TEXT_ONLY = re.compile(
    r"deepseek-(chat|reasoner|coder|r1|v3)|gpt-oss|gpt-3\.5|\bo[13]-mini|qwen(2\.5|3)-coder|codestral", re.IGNORECASE
)
_USUAL_LIMITS = (20, 10, 8, 5, 4, 3, 2, 1)  # of images in a request
_SUSPECTS = 8  # the newest images, each of which is left out in turn to find the one that is refused


def images_in(messages: list[Message]) -> dict[int, Image]:
    """By their places in the prompt, and in the order in which they are given up: the oldest first.

    Where people's messages arrive together it is the last first, since a request comes before its background.
    """
    places, found = count(), dict[int, Image]()
    for is_input, group in groupby(messages, lambda message: isinstance(message, Input)):
        images = [(next(places), image) for each in group if not isinstance(each, Reply) for image in each.images]
        found.update(reversed(images) if is_input else images)
    return found


@dataclass(frozen=True)
class Vision:
    most: int | None = None  # images in a request
    refused: tuple[str, ...] = ()  # their hashes
    is_certain: bool = False  # that it can see, because the config says so

    @classmethod
    def of(cls, settings: ModelSettings, *, takes_images: bool) -> Self:
        if settings.vision is None:
            return cls(most=None if takes_images and not _TEXT_ONLY.search(settings.name) else 0)
        return cls(is_certain=True) if settings.vision else cls(most=0)

    def notes(self, images: dict[int, Image]) -> dict[int, str]:
        """What stands in for each image that is left out, by its place among them."""
        if self.most == 0:
            return dict.fromkeys(images, BLIND)
        notes = {place: REFUSED for place, image in images.items() if image.sha256 in self.refused}
        others = [place for place in images if place not in notes]
        return notes | dict.fromkeys(others[: -self.most] if self.most else (), TOO_MANY)

    def sent(self, images: dict[int, Image]) -> list[Image]:
        notes = self.notes(images)
        return [image for place, image in images.items() if place not in notes]

    def missed(self, images: dict[int, Image]) -> frozenset[str]:
        return frozenset(image.sha256 for image in images.values()) - {image.sha256 for image in self.sent(images)}

    def narrower(self, fault: ImageFault | None, images: dict[int, Image]) -> Iterator[Self]:
        """What to try after a refusal, from the least loss to the most. Providers charge nothing for a refusal."""
        if fault is None or not (sent := self.sent(images)):
            return
        if fault is ImageFault.BLIND and not self.is_certain:
            yield replace(self, most=0)
            return
        hashes = list(dict.fromkeys(image.sha256 for image in reversed(sent)))
        if fault is ImageFault.TOO_MANY:
            counts = sorted({len(sent) - 1, *_USUAL_LIMITS}, reverse=True)
            yield from (replace(self, most=most) for most in counts if 0 < most < len(sent))
        elif fault is ImageFault.BAD_IMAGE and len(hashes) > 1:
            yield from (self._refusing([each]) for each in hashes[:_SUSPECTS])
        yield self._refusing([image.sha256 for image in images.values()] if self.most else hashes)

    def _refusing(self, hashes: list[str]) -> Self:
        return replace(self, refused=(*self.refused, *hashes))

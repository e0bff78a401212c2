"""How large a model's window is taken to be, and why."""

from typing import NamedTuple
from urllib.parse import urlsplit

from adapters.llm.prices import listed
from adapters.llm.settings import USUAL_ADDRESSES, ModelSettings

DEFAULT_WINDOW = 128_000
"""Models: the tokens in the window of a model that is not well known, unless `context_tokens` is set."""
# A longer prompt can cost double, pass a limit on input alone, and spend a ticket's tokens in a few steps.
LARGEST_LISTED_WINDOW = 200_000
"""Models: the tokens that are used of a well-known model's own window, unless `context_tokens` is set."""


class ModelWindow(NamedTuple):
    tokens: int
    origin: str


def window_of(settings: ModelSettings) -> ModelWindow:
    """A server of one's own is never looked up by name: it may give a model less, or use the name as an alias."""
    if settings.context_tokens:
        return ModelWindow(settings.context_tokens, "from context_tokens")
    entry = None if _is_elsewhere(settings) else listed(settings)
    if not (entry and (own := entry.model.context_window)):
        return ModelWindow(DEFAULT_WINDOW, "assumed; context_tokens sets it")
    if own > LARGEST_LISTED_WINDOW:
        return ModelWindow(LARGEST_LISTED_WINDOW, f"of the model's {own:,}; context_tokens raises it")
    return ModelWindow(own, "the model's own")


def _is_elsewhere(settings: ModelSettings) -> bool:
    if not (usual := USUAL_ADDRESSES.get(settings.provider)):
        return False
    try:
        return not f".{urlsplit(settings.address).hostname}".endswith(f".{urlsplit(usual).hostname}")  # or a region's
    except ValueError:  # which the first request reports
        return True

"""What a call costs, by the operator's own price or else by the list that `genai-prices` ships."""

from typing import TYPE_CHECKING

from adapters.llm.messages import Usage
from adapters.llm.settings import ProviderSettings

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_MILLION = 1_000_000
_LISTED_AS = {"openai-responses": "openai", "gemini": "google", "vertex": "google", "bedrock": "aws"}


def priced(settings: ProviderSettings, sent: int, received: int = 0, *, cached: int = 0, stored: int = 0) -> Usage:
    """`cached` tokens were read from the provider's cache and `stored` ones written to it. `sent` includes both."""
    cached = min(cached, sent)
    if price := settings.price:
        cached_price = price.input if price.cached is None else price.cached
        usd: float | None = ((sent - cached) * price.input + cached * cached_price + received * price.output) / _MILLION
    else:
        found = listed(settings, sent, received, cached, min(stored, sent - cached))
        usd = float(found.total_price) if found else None
    return Usage(settings.name, sent, received, cached, usd)


def is_known(settings: ProviderSettings) -> bool:
    return priced(settings, 1).usd is not None


def listed(
    settings: ProviderSettings, sent: int = 0, received: int = 0, cached: int = 0, stored: int = 0
) -> "PriceCalculation | None":
    """The list's entry for the model, with the price of these tokens."""
    import genai_prices

    used = genai_prices.Usage(
        input_tokens=sent, output_tokens=received, cache_read_tokens=cached, cache_write_tokens=stored
    )
    try:
        if settings.provider == "openai-compatible":  # a model's name alone says nothing of what this server charges
            return genai_prices.calc_price(used, settings.name, provider_api_url=settings.address)
        provider = _LISTED_AS.get(settings.provider, settings.provider)
        return genai_prices.calc_price(used, settings.name, provider_id=provider)
    except (LookupError, ValueError):
        return None

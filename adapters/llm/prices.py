"""What a call costs, by the operator's own price or else by the list that `genai-prices` ships."""

from adapters.llm.messages import Usage
from adapters.llm.settings import ProviderSettings

_MILLION = 1_000_000


def priced(settings: ProviderSettings, sent: int, received: int = 0, *, cached: int = 0, stored: int = 0) -> Usage:
    """`cached` tokens were read from the provider's cache and `stored` ones written to it. `sent` includes both."""
    cached = min(cached, sent)
    if price := settings.price:
        cached_price = price.input if price.cached is None else price.cached
        usd: float | None = ((sent - cached) * price.input + cached * cached_price + received * price.output) / _MILLION
    else:
        usd = _listed(settings, sent, received, cached, min(stored, sent - cached))
    return Usage(settings.name, sent, received, cached, usd)


def is_known(settings: ProviderSettings) -> bool:
    return priced(settings, 1).usd is not None


def _listed(settings: ProviderSettings, sent: int, received: int, cached: int, stored: int) -> float | None:
    import genai_prices

    used = genai_prices.Usage(
        input_tokens=sent, output_tokens=received, cache_read_tokens=cached, cache_write_tokens=stored
    )
    try:
        if settings.provider == "openai-compatible":  # a model's name alone says nothing of what this server charges
            found = genai_prices.calc_price(used, settings.name, provider_api_url=settings.address)
        else:
            found = genai_prices.calc_price(used, settings.name, provider_id=settings.provider.partition("-")[0])
    except (LookupError, ValueError):
        return None
    return float(found.total_price)

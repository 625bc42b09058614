"""A model's price and window, from the offline tables of genai-prices.

This module imports nothing of ours, because the SDK's process runs it too.
"""

from typing import Any

_SAMPLE = 10_000  # Tokens: below every tier for long prompts.


def look_up(model: str) -> dict[str, Any]:
    """`price` (dollars per million tokens in, out and cached) and `window`, where known."""
    from genai_prices import Usage, calc_price

    usages = (
        Usage(input_tokens=_SAMPLE),
        Usage(output_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
    )
    names: list[tuple[str, str | None]] = [(model, None)]
    if "/" in model:
        names += [(model, "openrouter"), (model.rpartition("/")[2], None)]
    for name, provider in names:
        try:
            prices = [calc_price(usage, name, provider_id=provider) for usage in usages]
        except (LookupError, ValueError):
            continue
        rates = [float(price.total_price) * 1e6 / _SAMPLE for price in prices]
        return {"price": rates, "window": prices[0].model.context_window}
    return {}

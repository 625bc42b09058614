"""Finds a model's price and window: in genai-prices where that is installed, else in our table.

`scripts/prices.py` generates the table. This module imports nothing of ours, because the SDK's
process runs it too.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

_SAMPLE_TOKENS = 10_000  # Few enough to stay below every surcharge for long prompts.


def look_up(model: str) -> dict[str, Any]:
    """Return a dict of the model's `price` (the fields of `Price`) and `window`, if known."""
    with suppress(Exception):  # genai-prices may be missing, or installed in any version.
        if known := from_library(model):
            return known
    return from_table(model)


def plain(model: str) -> str:
    """Return a model's key in the table: its name in lower case, without vendor, date or dots.

    For example, `anthropic/claude-sonnet-4.5-20250929` becomes `claude-sonnet-4-5`.
    """
    name = model.lower().rpartition("/")[2].replace(".", "-")
    return re.sub(r"([-@](20\d\d-?\d\d-?\d\d|latest))?[-@]?$", "", name)


def from_table(model: str) -> dict[str, Any]:
    """Look a model up in `prices.json`, if need be without a suffix such as `-preview-05-20`."""
    table = json.loads(Path(__file__).with_name("prices.json").read_bytes())["models"]
    name = plain(model)
    row = table.get(name) or table.get(re.sub(r"(-preview|-exp)?(-\d\d-?\d\d+)?$", "", name))
    return {"price": row[:-1], "window": row[-1]} if row else {}


def from_library(model: str) -> dict[str, Any]:
    """Look a model up in genai-prices, deriving each rate from the cost of a sample request.

    A name such as `vendor/model` is also tried as OpenRouter's, and without its vendor.
    """
    from genai_prices import Usage, calc_price

    usages = (
        Usage(input_tokens=_SAMPLE_TOKENS),
        Usage(output_tokens=_SAMPLE_TOKENS),
        Usage(input_tokens=_SAMPLE_TOKENS, cache_read_tokens=_SAMPLE_TOKENS),
        Usage(input_tokens=_SAMPLE_TOKENS, cache_write_tokens=_SAMPLE_TOKENS),
    )
    names: list[tuple[str, str | None]] = [(model, None)]
    if "/" in model:
        names += [(model, "openrouter"), (model.rpartition("/")[2], None)]
    for name, provider in names:
        try:
            prices = [calc_price(usage, name, provider_id=provider) for usage in usages]
        except (LookupError, ValueError):
            continue
        rates = [float(price.total_price) * 1e6 / _SAMPLE_TOKENS for price in prices]
        return {"price": rates, "window": prices[0].model.context_window}
    return {}

"""A model's price and window: from genai-prices where that is installed, else from our table.

`scripts/prices.py` generates the table. This module imports nothing of ours, because the SDK's
process runs it too.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

_SAMPLE = 10_000  # Tokens: below every tier for long prompts.


def look_up(model: str) -> dict[str, Any]:
    """`price` (the fields of `Price`) and `window`, where known."""
    with suppress(Exception):  # It is the user's own, in whichever version.
        if known := from_library(model):
            return known
    return from_table(model)


def plain(model: str) -> str:
    """The name without its vendor and its date, and with one spelling of its version."""
    name = model.lower().rpartition("/")[2].replace(".", "-")
    return re.sub(r"([-@](20\d\d-?\d\d-?\d\d|latest))?[-@]?$", "", name)


def from_table(model: str) -> dict[str, Any]:
    table = json.loads(Path(__file__).with_name("prices.json").read_bytes())["models"]
    name = plain(model)
    row = table.get(name) or table.get(re.sub(r"(-preview|-exp)?(-\d\d-?\d\d+)?$", "", name))
    return {"price": row[:-1], "window": row[-1]} if row else {}


def from_library(model: str) -> dict[str, Any]:
    from genai_prices import Usage, calc_price

    usages = (
        Usage(input_tokens=_SAMPLE),
        Usage(output_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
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

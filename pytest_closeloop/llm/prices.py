"""Finds a model's price and window: in genai-prices where that is installed, else in our table.

`scripts/prices.py` generates the table. This module imports nothing of ours, because the SDK's
process runs it too.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

_SAMPLE_TOKENS = 10_000  # Few enough to stay below every surcharge for long prompts.
_DATE = re.compile(r"(-preview|-exp)?(-20\d\d-?\d\d-?\d\d|-\d\d-?\d\d+)?$")
# These times cover peak and off-peak hours, weekdays and weekends, and any announced rise.
_WEEK_NOW_AND_LATER = [timedelta(days, hours=h) for days in (0, 3640) for h in range(0, 168, 5)]


def look_up(model: str) -> dict[str, Any]:
    """Return a dict of the model's `price` (the fields of `Price`) and `window`, if known."""
    with suppress(Exception):  # genai-prices may be missing, or installed in any version.
        if known := from_library(model):
            return known
    return from_table(model)


def plain(model: str) -> str:
    """Return a model's key in the table: its name in lower case, without vendor or dots."""
    return re.sub(r"[.@]", "-", model.lower().rpartition("/")[2]).rstrip("-")


def from_table(model: str) -> dict[str, Any]:
    """Look a model up in `prices.json`. One that is not there costs as much as its dearest kin.

    Its kin are the other dates of the same model or, for `-latest`, all models of that stem.
    """
    table = json.loads(Path(__file__).with_name("prices.json").read_bytes())["models"]
    name = plain(model)
    if name in table:
        rows = [table[name]]
    elif name.endswith("-latest"):
        rows = [row for key, row in table.items() if f"{key}-".startswith(name[: -len("latest")])]
    else:
        rows = [row for key, row in table.items() if _DATE.sub("", key) == _DATE.sub("", name)]
    windows = [row[-1] for row in rows if row[-1]]
    price = highest(row[:-1] for row in rows)
    return {"price": price, "window": min(windows, default=None)} if rows else {}


def highest(prices: Iterable[list[float]]) -> list[float]:
    """Return the highest of each rate. A price that is too low would let a session overspend."""
    return [max(rates) for rates in zip(*prices, strict=True)]


def from_library(model: str) -> dict[str, Any]:
    """Look a model up in genai-prices, deriving each rate from the cost of a sample request.

    A name such as `vendor/model` is also tried as OpenRouter's, and without its vendor. Where the
    price depends on the hour or is due to change, the highest one counts.
    """
    from genai_prices import Usage, calc_price

    usages = (
        Usage(input_tokens=_SAMPLE_TOKENS),
        Usage(output_tokens=_SAMPLE_TOKENS),
        Usage(input_tokens=_SAMPLE_TOKENS, cache_read_tokens=_SAMPLE_TOKENS),
        Usage(input_tokens=_SAMPLE_TOKENS, cache_write_tokens=_SAMPLE_TOKENS),
    )

    def rates_of(name: str, provider: str | None, at: datetime) -> list[float]:
        costs = (
            calc_price(u, name, provider_id=provider, genai_request_timestamp=at) for u in usages
        )
        return [float(cost.total_price) * 1e6 / _SAMPLE_TOKENS for cost in costs]

    names: list[tuple[str, str | None]] = [(model, None)]
    if "/" in model:
        names += [(model, "openrouter"), (model.rpartition("/")[2], None)]
    for name, provider in names:
        with suppress(LookupError, ValueError):
            found = calc_price(usages[0], name, provider_id=provider).model
            offsets = _WEEK_NOW_AND_LATER if isinstance(found.prices, list) else [timedelta()]
            times = (datetime.now(UTC) + offset for offset in offsets)
            price = highest(rates_of(name, provider, at) for at in times)
            return {"price": price, "window": found.context_window}
    return {}

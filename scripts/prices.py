"""Writes pytest_closeloop/llm/prices.json from genai-prices, which must be installed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import genai_prices
from genai_prices import data

from pytest_closeloop.llm import prices

PROVIDERS = ("openai", "anthropic", "google", "x-ai", "deepseek", "mistral", "moonshotai", "zai")


def names_in(clause: Any) -> Iterator[str]:
    """The names that a model's pattern spells out."""
    for field in ("equals", "starts_with", "contains"):
        yield from filter(None, [getattr(clause, field, "")])
    for inner in getattr(clause, "or_", ()):
        yield from names_in(inner)


def main() -> None:
    models = (model for one in data.providers if one.id in PROVIDERS for model in one.models)
    names = {name for model in models for name in (model.id, *names_in(model.match))}
    known: dict[str, dict[str, Any]] = {}
    for name in sorted(names):
        if found := prices.from_library(name):
            other = known.get(prices.plain(name), found)  # Two spellings may share a key.
            known[prices.plain(name)] = found | {
                "price": prices.highest([found["price"], other["price"]])
            }
    rows = [
        f"  {json.dumps(name)}: {json.dumps([*(round(r, 4) for r in it['price']), it['window']])}"
        for name, it in sorted(known.items())
        if it["price"][1]
    ]
    source = f"genai-prices {genai_prices.__version__}, (c) Pydantic Services Inc., MIT licence"
    columns = "dollars per million tokens read, written, cached and written to the cache; window"
    head = f'{{"source": "{source}",\n "columns": "{columns}",\n "models": {{\n'
    table = Path(prices.__file__).with_suffix(".json")
    table.write_text(head + ",\n".join(rows) + "\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    main()

"""Text for people and models: cutting it to size, counting and listing."""

import re


def clip(text: str, most: int) -> str:
    """Keep the start and the end of a long text."""
    if len(text) <= most:
        return text
    head = most * 2 // 3
    return f"{text[:head]}...[{len(text) - most} more]...{text[len(text) - (most - head) :]}"


def tail(text: str, most: int) -> str:
    return text if len(text) <= most else "..." + text[-most:]


def ticks_around(text: str, least: int = 3) -> str:
    """Backticks for Markdown code: more than any run of them inside it."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def count(number: int, noun: str) -> str:
    plural = "es" if noun.endswith(("x", "s", "ch")) else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def some(names: list[str] | tuple[str, ...], most: int = 5) -> str:
    """A short list of names, with the number of those left out."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest

"""Shortens, counts and lists things in text for people and models."""

import re


def clip(text: str, most: int) -> str:
    """Keep the start and the end of a long text."""
    if len(text) <= most:
        return text
    head = most * 2 // 3
    return f"{text[:head]}...[{len(text) - most} more]...{text[len(text) - (most - head) :]}"


def tail(text: str, most: int) -> str:
    """Keep the end of a long text."""
    return text if len(text) <= most else "..." + text[-most:]


def ticks_around(text: str, least: int = 3) -> str:
    """Return a run of backticks long enough to enclose the text as Markdown code."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 test" or "2 fixes"."""
    plural = "es" if noun.endswith(("x", "s", "ch")) else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def some(names: list[str] | tuple[str, ...], most: int = 5) -> str:
    """Join the first few names, and say how many were left out."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest

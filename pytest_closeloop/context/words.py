"""Splits names and text into word stems, to see which words a suspect shares with a test."""

import re
from functools import lru_cache

_STOP_WORDS = {"test", "self", "the", "assert", "is", "in", "not", "to", "of", "py", "def", "get"}
_ENDING = re.compile(r"(?<=...)(ing|ed|er|es|s|e)$")


@lru_cache(maxsize=4096)
def words_in(text: str) -> frozenset[str]:
    """Return a text's word stems: `parsedLines` and `parse_line` both give `pars` and `lin`."""
    words = (word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text))
    return frozenset(_ENDING.sub("", word) for word in words if word not in _STOP_WORDS)

"""Measures how many words a piece of code shares with a failing test."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

_STOP_WORDS = {"test", "self", "the", "assert", "is", "in", "not", "to", "of", "py", "def", "get"}
_ENDING = re.compile(r"(?<=...)(ing|ed|er|es|s|e)$")


@lru_cache(maxsize=4096)
def words_in(text: str) -> frozenset[str]:
    """Return a text's word stems: `parsedLines` and `parse_line` both give `pars` and `lin`."""
    words = (word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text))
    return frozenset(_ENDING.sub("", word) for word in words if word not in _STOP_WORDS)


def likeness(texts: Mapping[str, str], query: str) -> dict[str, float]:
    """Score each text from 0 to 1 by the words that it shares with the query.

    A word counts for more the fewer texts have it, and a long text is discounted. The best text
    gets 1, unless no text scores at all.
    """
    words, wanted = {key: words_in(text) for key, text in texts.items()}, words_in(query)
    spread = Counter(word for found in words.values() for word in found & wanted)
    rarity = {word: math.log(len(words) / number) ** 2 for word, number in spread.items()}
    scores = {
        key: sum(rarity[word] for word in sorted(found & wanted)) / math.sqrt(len(found) + 10)
        for key, found in words.items()
    }
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}

"""Code that was left out with a comment or `...` must never replace working code."""

import re
from collections import Counter
from collections.abc import Sequence

from .lines import EditError

_PLACEHOLDER = re.compile(
    r"""^\s*(\.\.\.|…)\s*(\#.*)?$
      | (^\s*|\bpass\s+)\#\s*[(\[<]?\s*(\.\.\.|…)
      | (^\s*|\bpass\s+)\#.*\b(
            (rest|remainder)\ of\ (the\ |this\ |your\ )?(\w+\ )?
                (code|function|method|class|file|body|logic|implementation)
          | rest\ (is\ |stays\ |remains\ )?(unchanged|the\ same|as\ before|omitted)
          | (existing|previous|original|remaining|other|same)\ (\w+\ )?
                (code|logic|implementation|methods|lines|checks|entries|cases)
                \W*(here|goes|unchanged|remains?|stays?|as\ before|omitted|$)
          | (code|logic|lines|else|validation|checks)\ (is\ |are\ |stays?\ |remains?\ )?
                (unchanged|the\ same|as\ before|omitted)
          | omitted\ for\ brevity
        )
      | ^\s*\#\W*(unchanged|(same\ )?as\ before|same\ as\ above|no\ changes?|snip|etc)\W*$
    """,
    re.VERBOSE | re.IGNORECASE,
)


def refuse_elision(new: Sequence[str], old: Sequence[str], where: str) -> None:
    """A placeholder that the old code had too is just code."""
    had = Counter(line.strip() for line in old)
    has = Counter(line.strip() for line in new if _PLACEHOLDER.search(line))
    for line in has - had:
        raise EditError(f"The code for {where} is incomplete at `{line}`. Write it out in full.")

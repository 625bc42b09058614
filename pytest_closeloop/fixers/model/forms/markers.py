"""Parses SEARCH and REPLACE blocks, whose markers may be of any length and character."""

import re

from .defect import CUT_OFF, Defect

# These match `<<<<<<< SEARCH` and `>>>>>>> REPLACE`, and variants such as `--- ORIGINAL`.
OPENING = re.compile(r"\s*+([^\w\s]{3,}+) ?(SEARCH|ORIGINAL)\W*+$")
CLOSING = re.compile(r"\s*+(>{5,9}+|[^\w\s]{3,}+ ?(REPLACE|UPDATED)\W*+)\s*+$")
UNOPENED = "A REPLACE marker has no <<<<<<< SEARCH line before it."
TEXT_ABOVE = "A code block has text above <<<<<<< SEARCH. Put nothing but the path there."
_INCOMPLETE = "A SEARCH block lacks its ======= or >>>>>>> REPLACE line."


def read_replacement(lines: list[str], at: int, cut_off: bool) -> tuple[str, str, int]:
    """Return the old and new text of the block that opens at line `at`, and the index after it."""
    following = range(at + 1, len(lines))
    end = next((n for n in following if CLOSING.match(lines[n]) or OPENING.match(lines[n])), None)
    if end is None or OPENING.match(lines[end]):
        raise Defect(CUT_OFF if cut_off and end is None else _INCOMPLETE)
    length = len(lines[at].split()[0])
    # The text may hold lines like the divider, such as a title's underline. So the likeliest
    # spelling is tried first and, of several lines that match it, the middle one is taken.
    for divider in ("={7}", f"={{{length}}}", r"\s*+={3,}+", "-{3,}+"):
        if found := [n for n in range(at + 1, end) if re.fullmatch(divider, lines[n].rstrip())]:
            middle = found[(len(found) - 1) // 2]
            return "\n".join(lines[at + 1 : middle]), "\n".join(lines[middle + 1 : end]), end + 1
    raise Defect(_INCOMPLETE)

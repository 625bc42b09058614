"""Finds where two lists of lines differ, in time that grows about linearly with their length.

difflib takes quadratic time or worse, so long inputs are first cut into short stretches.
"""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import AnyStr

Span = tuple[int, int, int, int]  # The span (a, b, c, d) says that old[a:b] became new[c:d].
_MOST_FOR_DIFFLIB = 300  # The most lines of each side that difflib is given at once.


def differences(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[Span]:
    """Return the spans that differ, in order. Spans that touch are joined."""
    spans: list[Span] = []
    for a, b, c, d in _stretches(old, new):
        if old[a:b] == new[c:d]:
            continue
        matcher = difflib.SequenceMatcher(None, old[a:b], new[c:d], autojunk=False)
        for tag, i, j, k, m in matcher.get_opcodes():
            if tag == "equal":
                continue
            touches_last = spans and (spans[-1][1], spans[-1][3]) == (a + i, c + k)
            start, _, new_start, _ = spans.pop() if touches_last else (a + i, 0, c + k, 0)
            spans.append((start, a + j, new_start, c + m))
    return spans


def _stretches(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> Iterator[Span]:
    """Yield short pairs of ranges that together hold all the differences.

    The common start and end are skipped. A long remainder is cut at its anchors, and then into
    pieces of a fixed size.
    """
    most = min(len(old), len(new))
    head: int = next((n for n in range(most) if old[n] != new[n]), most)
    foot = next((n for n in range(most - head) if old[-1 - n] != new[-1 - n]), most - head)
    old_end, new_end = len(old) - foot, len(new) - foot
    is_long = max(old_end, new_end) - head > _MOST_FOR_DIFFLIB
    anchors: list[tuple[int, int]] = (
        _anchors(old[head:old_end], new[head:new_end]) if is_long else []
    )
    a = c = head
    for b, d in [*((head + i, head + k) for i, k in anchors), (old_end, new_end)]:
        for offset in range(0, max(b - a, d - c), _MOST_FOR_DIFFLIB):
            end = offset + _MOST_FOR_DIFFLIB
            yield min(a + offset, b), min(a + end, b), min(c + offset, d), min(c + end, d)
        a, c = b + 1, d + 1


def _anchors(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[tuple[int, int]]:
    """Return the old and new positions of lines at which the two lists can be aligned.

    As in patience diff, these are the longest sequence of lines that each list holds exactly once,
    and that both hold in the same order.
    """
    in_old, in_new = Counter(old), Counter(new)
    places = {line: place for place, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(place, places[line]) for place, line in enumerate(old) if line in places]
    ends: list[int] = []  # For each length, the pair that ends the best run of that length.
    previous: list[int | None] = []
    for number, (_, place) in enumerate(pairs):
        length = bisect_left(ends, place, key=lambda end: pairs[end][1])
        previous.append(ends[length - 1] if length else None)
        ends[length : length + 1] = [number]
    run, last = [], ends[-1] if ends else None
    while last is not None:
        run.append(pairs[last])
        last = previous[last]
    return run[::-1]

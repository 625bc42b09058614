"""Where two lists of lines differ, in time that grows about as the lists do."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import AnyStr

Span = tuple[int, int, int, int]  # old[a:b] became new[c:d]
_MOST_FOR_DIFFLIB = 300  # Lines. Its time is quadratic or worse, so longer stretches are cut up.


def differences(old: Sequence[AnyStr], new: Sequence[AnyStr]) -> list[Span]:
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
    """Short pairs of ranges that hold all the differences."""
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
    """As in patience diff: the longest run of lines that both hold once, and in one order."""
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

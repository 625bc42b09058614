"""Describes the recorded calls of a function as lines of text."""

from collections.abc import Iterator, Mapping

from ..core.ids import Address
from ..core.observations import Call, Calls
from ..core.text import clip, count

_LONGEST = 420  # The most characters for a call's arguments, unless TRACE asked for the call.


def call_lines(
    target: str, calls: Calls, most: int | None = None, longest: int = _LONGEST
) -> Iterator[str]:
    """Yield a line for each recorded call, and a count of the calls that are left out.

    With `most`, yield only that many, the first and the last few, and clip their arguments
    to `longest` characters.
    """
    name, kept = Address.parse(target).short_name, calls.kept
    head = len(kept) if calls.count == len(kept) else len(kept) // 2
    first, last = kept[:head], kept[head:]
    if most is not None and len(kept) > most:
        first, last = kept[: most > 1], kept[-max(most - 1, 1) :]
    known, room = set[str](), None if most is None else longest
    yield from dict.fromkeys(_describe_call(name, call, known, room) for call in first)
    if left_out := calls.count - len(first) - len(last):
        yield f"... {count(left_out, 'more call')}"
    yield from dict.fromkeys(_describe_call(name, call, known, room) for call in last)
    if not calls.is_complete:
        yield "(the test made too many calls to record them all)"


def _describe_call(name: str, call: Call, known: set[str], room: int | None) -> str:
    """Describe one call, as in `half(n=8) returned 4`.

    `known` holds the long arguments of earlier calls, which are not repeated, and gains this
    call's. A `self` or `cls` that is shown only as `<...>` is left out.
    """
    arguments = {
        key: "(as before)" if f"{key}={text}" in known else text
        for key, text in call.arguments.items()
        if key not in ("self", "cls") or not text.startswith("<")
    }
    known.update(f"{key}={text}" for key, text in call.arguments.items() if len(text) > 40)
    given, after = _listed(arguments), _listed(call.variables)
    if room:
        given, after = clip(given, room), clip(after, room // 2)
    return f"{name}({given}) {call.outcome}" + (f"; at its end {after}" if after else "")


def _listed(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in values.items())

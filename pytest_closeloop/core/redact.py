"""Takes secrets out of any text that is sent or saved.

pytest shortens long values, and so do we. A secret is therefore learnt while it is still whole
(see `sensitive`), and then hidden wherever it, or a telling piece of it, turns up.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from . import sensitive
from .sensitive import SHORTEST, Secret

PLACEHOLDER = re.compile(r"REDACTED_[0-9a-f]{8}")
_TELLING = 10  # A text does not share this many characters in a row with a secret by chance.
# Fields with these names hold words, ids and paths that we chose, and are never redacted.
# Otherwise SECRET=success in the environment would garble a result's `stop`.
_OUR_OWN_FIELDS = {
    "stop",
    "outcome",
    "state",
    "fault",
    "rule",
    "patch",
    "id",
    "commit",
    "new_tests",
    "before",
    "after",
}
T = TypeVar("T")
Span = tuple[int, int]


class Redactor:
    """A Redactor swaps secrets for placeholders, and remembers them so that edits can swap back."""

    def __init__(
        self,
        secrets: Iterable[Secret] = (),
        is_in_the_code: Callable[[str], bool] = lambda word: False,
    ) -> None:
        """Start with these secrets.

        A weak secret for which `is_in_the_code` is true is not hidden. With DB_PASSWORD=password,
        hiding it would garble every name and diff that has the word.
        """
        self._is_in_the_code = is_in_the_code
        self._is_weak: dict[str, bool] = {}  # Every known secret, and whether it is weak.
        # The lengths of the known secrets, keyed by their first SHORTEST characters.
        self._lengths: dict[str, set[int]] = {}
        self._pieces: set[str] = set()  # Every run of SHORTEST characters in a strong secret.
        self._salt = os.urandom(8)
        self._originals: dict[str, str] = {}  # The text behind each placeholder.
        self.learn(secrets)

    def learn(self, secrets: Iterable[Secret]) -> None:
        """Remember secrets, also as `repr` escapes them. A strong one never becomes weak."""
        for secret in secrets:
            if len(secret.value) < SHORTEST or PLACEHOLDER.search(secret.value):
                continue
            for value in {secret.value, repr(secret.value)[1:-1]}:
                if self._is_weak.get(value, True):
                    self._is_weak[value] = secret.is_weak
                    self._lengths.setdefault(value[:SHORTEST], set()).add(len(value))
                    self._pieces.update(() if secret.is_weak else _windows(value))

    def __call__(self, text: str) -> str:
        """Return the text with placeholders for known secrets, and for any that it reveals."""
        self.learn(sensitive.in_text(text))
        parts: list[str] = []
        position = 0
        for start, end in _merge_spans([*self._whole_secrets(text), *self._telling_pieces(text)]):
            parts += text[position:start], self._hide(text[start:end])
            position = end
        text = "".join([*parts, text[position:]])
        # In a URL's password or after "Bearer", even a weak or short value is plainly a secret.
        for pattern in sensitive.IN_CONTEXT:
            text = pattern.sub(lambda found: found[1] + self._hide(found[2]), text)
        return text

    def record(self, record: T) -> T:
        """Return a copy of a dataclass with its text redacted, also inside tuples and mappings."""
        result: T = self._redact_data(record)
        return result

    def _redact_data(self, data: Any, kept_keys: Sequence[object] = ()) -> Any:
        """Return a redacted copy of any value. A mapping's entries under `kept_keys` stay.

        `kept_keys` are the values of the enclosing record's unredacted fields. One of them,
        `SessionResult.patch`, is a key of `SessionResult.git_apply`, and the two must still match.
        """
        if is_dataclass(data) and not isinstance(data, type):
            values = {field.name: getattr(data, field.name) for field in fields(data)}
            ours = [values.pop(name) for name in _OUR_OWN_FIELDS & values.keys()]
            return replace(data, **{name: self._redact_data(v, ours) for name, v in values.items()})
        if isinstance(data, Mapping):
            return dict(
                entry if entry[0] in kept_keys else self._redact_data(entry)
                for entry in data.items()
            )
        if isinstance(data, tuple):
            return tuple(map(self._redact_data, data))
        return self(data) if isinstance(data, str) else data

    def restore(self, text: str, source: str) -> str:
        """Put back the secrets that `source` already holds. Other placeholders stay."""

        def original(found: re.Match[str]) -> str:
            secret = self._originals.get(found[0], found[0])
            return secret if secret in source else found[0]

        return PLACEHOLDER.sub(original, text)

    def _whole_secrets(self, text: str) -> Iterator[Span]:
        """Yield the span of each known secret. A weak one counts only as a word of its own."""
        for start, window in enumerate(_windows(text) if self._lengths else ()):
            for end in (start + length for length in self._lengths.get(window, ())):
                value = text[start:end]
                is_weak = self._is_weak.get(value)
                if is_weak is False or (
                    is_weak and _stands_alone(text, start, end) and not self._is_in_the_code(value)
                ):
                    yield start, end

    def _telling_pieces(self, text: str) -> Iterator[Span]:
        """Yield the span of each fragment of a strong secret, as in `'sk-Ab3x...9fQ2zz'`.

        A secret may hold ordinary words, as a database URL does. A fragment therefore counts only
        if it is long and looks random, or stands next to the `...` of a cut.
        """
        windows = enumerate(_windows(text) if self._pieces else ())
        shared = [(start, start + SHORTEST) for start, window in windows if window in self._pieces]
        for start, end in _merge_spans(shared):
            piece = text[start:end]
            is_cut = "..." in (text[max(start - 3, 0) : start], text[end : end + 3])
            is_random = len(piece) >= _TELLING and not sensitive.reads_as_words(piece)
            if is_random or (is_cut and re.search(r"\w", piece)):
                yield start, end

    def _hide(self, secret: str) -> str:
        """Return the placeholder for a secret. The salt keeps it from confirming a guess."""
        if PLACEHOLDER.fullmatch(secret):
            return secret
        digest = hashlib.sha256(self._salt + secret.encode(errors="replace")).hexdigest()
        placeholder = f"REDACTED_{digest[:8]}"
        self._originals[placeholder] = secret
        return placeholder


def _windows(text: str) -> Iterator[str]:
    """Yield the run of SHORTEST characters that starts at each position."""
    return (text[start : start + SHORTEST] for start in range(len(text) - SHORTEST + 1))


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Say whether `text[start:end]` is not part of a longer name."""
    return not re.search(r"\w", text[max(start - 1, 0) : start] + text[end : end + 1])


def _merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, with those that overlap merged."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined

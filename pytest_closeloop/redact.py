"""Secrets out of any text that is sent or logged."""

import hashlib
import os
import re
from collections.abc import Iterable
from typing import Any

PLACEHOLDER = re.compile(r"REDACTED_[0-9a-f]{8}")
_SECRET_VARIABLE = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|(TOKEN|APIKEY)S?(_|$)|(^|_)(KEYS?|PASS|PWD|AUTH|PAT)(_|$)",
    re.IGNORECASE,
)
_SHAPES = re.compile(
    r"""
      -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----[\s\S]{1,8000}?-----END\ [A-Z\ ]*PRIVATE\ KEY-----
    | -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----(?:[\w+/=\s]|\\n){16,}
    | \b(?: sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | gh[pousr]_\w{20,} | github_pat_\w{20,}
          | glpat-[\w-]{20,} | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{30,}
          | (?:hf|npm|gsk)_[A-Za-z0-9]{30,} | pypi-[\w-]{40,}
          | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,} )
    | \b(?:sk-|gh[pousr]_|xox[abeprs]-)[\w-]{4,}\.\.\.[\w-]{4,}
    """,
    re.VERBOSE,
)
_IN_CONTEXT = (
    re.compile(r"(://[^\s:/@'\"]*:)([^\s/'\"{}$%][^\s/'\"]*)(?=@)"),
    re.compile(r"(\bBearer )([\w.~+/-]{20,}=*)"),
)
_SHORTEST = 6  # Shorter values would match ordinary words.


class Redactor:
    """Swaps secrets for placeholders, and remembers them so that an edit can swap back."""

    def __init__(self, variables: Iterable[tuple[str, str]], key: str = "") -> None:
        values = {value for name, value in [*variables, ("KEY", key)] if _is_secret(name, value)}
        values |= {repr(value)[1:-1] for value in values}
        self._values = sorted(values, key=len, reverse=True)
        self._salt = os.urandom(8)
        self._originals: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        for value in self._values:
            if value in text:
                text = text.replace(value, self._hide(value))
        text = _SHAPES.sub(lambda found: self._hide(found[0]), text)
        for pattern in _IN_CONTEXT:
            text = pattern.sub(lambda found: found[1] + self._hide(found[2]), text)
        return self._hide_fragments(text) if "..." in text else text

    def within(self, data: Any) -> Any:
        """Redact every string in JSON-like data."""
        if isinstance(data, dict):
            return {key: self.within(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.within(item) for item in data]
        return self(data) if isinstance(data, str) else data

    def restore(self, text: str, source: str) -> str:
        """Put back the secrets that `source` already holds. Other placeholders stay."""

        def original(found: re.Match[str]) -> str:
            secret = self._originals.get(found[0], found[0])
            return secret if secret in source else found[0]

        return PLACEHOLDER.sub(original, text)

    def _hide(self, secret: str) -> str:
        if PLACEHOLDER.fullmatch(secret):
            return secret
        digest = hashlib.sha256(self._salt + secret.encode(errors="replace")).hexdigest()
        placeholder = f"REDACTED_{digest[:8]}"
        self._originals[placeholder] = secret
        return placeholder

    def _hide_fragments(self, text: str) -> str:
        """pytest shortens long values to `start...end`, and so do we."""
        for value in self._values:
            if value[:_SHORTEST] in text or value[-_SHORTEST:] in text:
                for size in range(min(len(value), 300), _SHORTEST - 1, -1):
                    text = text.replace(f"{value[:size]}...", f"{self._hide(value)}...")
                    text = text.replace(f"...{value[-size:]}", f"...{self._hide(value)}")
        return text


def _is_secret(name: str, value: str) -> bool:
    if len(value) < _SHORTEST or name == "PWD" or not _SECRET_VARIABLE.search(name):
        return False
    is_setting = name.startswith("CLOSELOOP_")
    return not is_setting and not (os.path.isabs(value) and os.path.exists(value))

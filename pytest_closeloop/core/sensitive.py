"""Recognises secrets: by their shape, by the name that they stand under, or by their file."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

SHORTEST = 6  # Shorter values would match ordinary text.
_LONG = 20  # A value this long under a secret's name is no example that a test made up.

# This matches the names of environment variables such as SHOP_TOKEN, but not KEYBOARD.
_SECRET_VARIABLE = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|(TOKEN|APIKEY)S?(_|$)|(^|_)(KEYS?|PASS|PWD|AUTH|PAT)(_|$)",
    re.IGNORECASE,
)
# This matches names in code. There, `key` and `auth` alone are everyday names, and do not count.
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|credential|authorization|(api|access|private|signing)[_-]?key|token$",
    re.IGNORECASE,
)
# These are secrets wherever they stand: private keys, well-known services' tokens, and JWTs.
_SHAPES = re.compile(
    r"""
      -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----[\s\S]{1,8000}?-----END\ [A-Z\ ]*PRIVATE\ KEY-----
    | -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----(?:[\w+/=\s]|\\n){16,}
    | \b(?: sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | gh[pousr]_\w{20,} | github_pat_\w{20,}
          | glpat-[\w-]{20,} | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{30,}
          | (?:hf|npm|gsk)_[A-Za-z0-9]{30,} | pypi-[\w-]{40,}
          | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,} )
    | \b(?:sk-|gh[pousr]_|xox[abeprs]-|eyJ)[\w.-]{4,300}?\.\.\.[\w-][\w.-]{3,}  # Cut by pytest.
    """,
    re.VERBOSE,
)
# In each of these, group 1 shows that group 2 is a secret: `://user:PASSWORD@` and `Bearer TOKEN`.
IN_CONTEXT = (
    re.compile(r"(://[^\s:/@'\"]*:)([^\s/'\"{}$%][^\s/'\"]*)(?=@)"),
    re.compile(r"(\bBearer )([\w.~+/-]{20,}=*)"),
)
# This matches a name and its value in output: `password='x'`, `'token': 'x'` or `?token=LONG`.
_NAMED_VALUE = re.compile(
    r"""(?<![\w-]) ([\w-]{1,60}) (?: ['"]? \ ?[=:,]\ ? b?(['"]) ([^\n]{1,4000}?) \2
                                   | = ([\w%+/.~-]{20,}) )""",
    re.VERBOSE,
)
# This matches a line of a `.env` file: a name, then a double-quoted, single-quoted or bare value.
_ENV_LINE = re.compile(
    r"""^[ \t]* (?:export[ \t]+)? ([\w.-]+) [ \t]*[=:][ \t]*
        (?: "((?:\\.|[^"\\])*)" | '([^']*)' | (.*?) (?:[ \t]\#.*)? $ )""",
    re.VERBOSE | re.MULTILINE,
)
# This matches what a person would write, such as `shop`, `CartTotal`, `v2` or `8080`.
_WORD = re.compile(r"([A-Z]?[a-z]{1,16}([A-Z][a-z]{2,16})*|[A-Z]{1,16})\d{0,4}|\d{1,8}")
# Three or more words with hyphens, such as `correct-horse-battery`, make a strong secret.
_PASSPHRASE = re.compile(r"\w+(-\w+){2,}")


@dataclass(frozen=True)
class Secret:
    """A Secret is a value that must be neither sent nor saved."""

    value: str
    is_weak: bool  # A weak value may just as well be a name or an example in the project's code.


def reads_as_words(text: str) -> bool:
    """Say whether text is made of words, like `shop.settings_v2`, and is nothing random."""
    return all(_WORD.fullmatch(word) for word in re.findall(r"[A-Za-z0-9]+", text))


def _secret(value: str) -> Secret:
    """Return the value as a Secret, which is weak if it reads as words and is no passphrase."""
    return Secret(value, reads_as_words(value) and not _PASSPHRASE.fullmatch(value))


def in_text(text: str) -> Iterator[Secret]:
    """Yield the secrets that can be recognised in any text, source code included."""
    yield from (Secret(found[0], is_weak=False) for found in _SHAPES.finditer(text))
    for pattern in IN_CONTEXT:
        for found in pattern.finditer(text):
            yield from map(_secret, {found[2], unquote(found[2])})


def in_output(text: str) -> Iterator[Secret]:
    """Yield the secrets in a test's output: those of `in_text`, and values under a secret's name.

    The second kind appears in a printed object, mapping or query, such as `Login(password='...')`.
    """
    yield from in_text(text)
    for name, _, quoted, bare in _NAMED_VALUE.findall(text) if _mentions_a_secret(text) else ():
        yield from under_name(name, quoted or bare)


def _mentions_a_secret(text: str) -> bool:
    """Say whether the text has a secret's name anywhere. If not, a slower search is skipped."""
    return bool(_SECRET_NAME.search(text)) or "token" in text.lower()


def is_secret_name(name: str) -> bool:
    """Say whether a name alone marks its value as secret. A bare `token` may be a parser's."""
    return bool(_SECRET_NAME.search(name)) and name.lower() != "token"


def under_name(name: str, value: str) -> Iterator[Secret]:
    """Yield the value of a variable, an attribute or a key, if its name suggests a secret."""
    # A token with a space in it is a parser's, not a service's.
    is_phrase = name.lower().endswith("token") and " " in value
    if _SECRET_NAME.search(name) and not is_phrase:
        yield Secret(value, len(value) < _LONG or reads_as_words(value))


def in_variables(variables: Iterable[tuple[str, str]]) -> Iterator[Secret]:
    """Yield the secrets in environment variables, which are given as names and values."""
    for name, value in variables:
        yield from in_text(value)
        # PWD is the working folder here, and CLOSELOOP_MAX_TOKENS is one of our settings.
        is_setting = name == "PWD" or name.startswith("CLOSELOOP_")
        if _SECRET_VARIABLE.search(name) and not is_setting and not _is_a_path(value):
            yield _secret(value)


def in_env_file(text: str) -> Iterator[Secret]:
    """Yield the values in a `.env` file as secrets.

    Existing paths are left out, and so is one plain word under a plain name, as in
    `MODE=production`.
    """
    yield from in_text(text)
    for name, double_quoted, single_quoted, bare in _ENV_LINE.findall(text):
        value = double_quoted.replace("\\n", "\n") or single_quoted or bare.strip()
        yield from in_variables([(name, value)])
        if not _WORD.fullmatch(value) and not _is_a_path(value):
            yield _secret(value)


def _is_a_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)

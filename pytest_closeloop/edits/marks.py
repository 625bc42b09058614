"""Restores curly quotes, dashes and no-break spaces, which models retype as plain characters."""

import re

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u00a0\u202f\u2013\u2014", "''\"\"  --")
_LITERAL = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")


def with_marks_restored(code: str, original: str) -> str:
    """Return `code` with the marks put back in each line or string copied from `original`.

    A text is left alone if its plain form is also in `original`, or its marked form is also in
    `code`, since the difference may then be meant.
    """
    marked = [line.strip() for line in original.split("\n") if not line.isascii()]
    strings = [text for line in marked for text in _LITERAL.findall(line)]
    for text in dict.fromkeys([*marked, *strings]):
        flat = text.translate(_PLAIN)
        # A string of marks alone proves nothing: `"-"` need not be a retyped dash.
        is_telling = any(character.isalnum() for character in text)
        if flat != text and is_telling and flat in code and flat not in original:
            code = code if text in code else code.replace(flat, text)
    return code

"""Models retype curly quotes and no-break spaces as plain ones, without meaning to."""

import re

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u00a0\u202f\u2013\u2014", "''\"\"  --")
_LITERAL = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")


def with_marks_restored(code: str, original: str) -> str:
    """Where `code` has a line or a string of `original` with only its marks flattened."""
    marked = [line.strip() for line in original.split("\n") if not line.isascii()]
    strings = [text for line in marked for text in _LITERAL.findall(line)]
    for text in dict.fromkeys([*marked, *strings]):
        flat = text.translate(_PLAIN)
        is_telling = any(character.isalnum() for character in text)  # Not `"-"` for a dash.
        if flat != text and is_telling and flat in code and flat not in original:
            code = code if text in code else code.replace(flat, text)
    return code

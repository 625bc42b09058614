"""Parses a model's reply into actions, however untidy it is.

Start at `read_reply`. A heading is a line that names the target of the edit below it, such as
`cart.py::Cart.total`. A model that is stuck can repeat itself for a megabyte, so every step takes
linear time.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ...core.source import parse
from ...llm.models import LARGEST_REPLY
from ...records import Block, Edit, Proposal, Replacement
from ..protocol import Action, GiveUp, LookUp, Malformed, Undo
from .forms import diffs
from .forms.commands import read_command
from .forms.defect import CUT_OFF, Defect
from .forms.markers import CLOSING, OPENING, TEXT_ABOVE, UNOPENED, read_replacement

_LONGEST_HEADING = 300  # In characters. A longer line is not tried as a heading.
# Reasoning at the start of a reply: in tags, perhaps never closed, or before a lone `</think>`.
_THINKING = re.compile(
    r"(?s)^\s*<(think|thinking|reasoning|thought)>.*?(</\1>|$)|^.*?\n</think>\s*\n"
)
# A code fence. The groups are its indentation, its mark and the text after the mark.
_FENCE = re.compile(r"(\s*)(`{3,}+|~{3,}+)([^`]*)$")
# A path and an optional `::name`, in whatever Markdown surrounds them: "**File: `cart.py`**".
_HEADING = re.compile(
    r"""[\s#*>`-]* (?:\d\.\ )? (?:(?:file(?:name)?|path|in|updated?|fixed|corrected)[*:]*\ +)? [*`]*
    ( (?:[^\s:`*"'<>|] | \ (?=[^.]*/))* \.[A-Za-z]\w*      # a path; folders may have spaces
    | (?:\S*/)? (?:\.\w[\w-]* | Makefile | Dockerfile | VERSION) )
    (?: :: ([\w.<>:]+) )? (?:\(\))? [\s*`:]* (?:\(.*\))? :? $""",
    re.IGNORECASE | re.VERBOSE,
)
_LOOKUP = re.compile(r"[\s*`>-]*(READ|FIND|TRACE):? ++(.*[^\s*`])")
_GIVE_UP = re.compile(r"^[ \t#*`>]*GIVE[ _]UP\b[*`]*[:.\s-]*[*`]*(.*)", re.MULTILINE | re.DOTALL)
_DRAFT_COMMAND = re.compile(r"[\s#*`>-]*+(MORE|UNDO)[\s*`.:]*+")
# The line at which code begins in a reply that has no fences.
_CODE_START = re.compile(
    r"(async +)?def \w+ *[(\[]|class \w+ *[(:\[]|@[\w.]+|import [\w.]+|from [\w.]+ import "
)
# A `def` or `class` other than a test, which models often repeat from the brief.
_DEFINITION = re.compile(r"^[ \t]*(async +)?(def +(?!test)|class +(?!Test))\w", re.MULTILINE)
_PART_OF_TESTS = re.compile(r"(?m)^[ \t]*(async )?def test|^(import|from) \S")
_STRING_PARTS = re.compile(r"""\\.|\"\"\"|\'\'\'|["'#]""")  # Escapes, quotes and comment signs.
_PYTHON = ("", "python", "python3", "py", "py3")
_DIFF = ("diff", "patch", "udiff")


def read_reply(text: str, *, cut_off: bool = False) -> tuple[Action, ...]:
    """Return the actions in a reply. Never raise: an unusable reply gives one `Malformed`.

    `cut_off` says that the reply reached its token limit, so that its end cannot be trusted.
    """
    if len(text) > LARGEST_REPLY:
        defect = f"The reply is longer than {LARGEST_REPLY:,} characters, so it was not read."
        return (Malformed(defect, cut_off=True),)
    text = without_thinking(_unwrap_json(text).replace("\r\n", "\n").replace("\r", "\n"))
    prose: list[str] = []
    try:
        edits = tuple(_read_edits(text.split("\n"), prose, cut_off))
    except Defect as defect:
        return (Malformed(str(defect), cut_off),)
    lookups = tuple(dict.fromkeys(_read_lookups(prose[:-1] if cut_off else prose)))
    draft_commands = {found[1] for found in map(_DRAFT_COMMAND.fullmatch, prose) if found}
    remarks = "\n".join(
        line for line in prose if not (_LOOKUP.match(line) or _DRAFT_COMMAND.fullmatch(line))
    )
    undoing = (Undo(),) if "UNDO" in draft_commands else ()
    if giving_up := _GIVE_UP.search(remarks):
        reason = " ".join(giving_up[1].split())[:600] or "No reason was given."
        # Beside GIVE UP, code that names no file only illustrates the reason.
        advice = tuple(edit for edit in edits if edit.path)
        return (*undoing, *([Proposal(advice, reason)] if advice else []), GiveUp(reason))
    explanation = " ".join(remarks.split())[:600]
    actions: list[Action] = [*undoing]
    actions += [Proposal(edits, explanation, more="MORE" in draft_commands)] if edits else []
    actions += [LookUp(lookups)] if lookups else []
    if cut_off and not actions:
        return (Malformed(CUT_OFF, cut_off=True),)
    return tuple(actions) or (
        Malformed("The reply holds no edit.", is_only_prose=not draft_commands),
    )


def read_tests(text: str, *, cut_off: bool) -> tuple[str, tuple[str, ...]]:
    """Return the test module in a reply, and its READ and FIND lines.

    Of a reply that was cut off in its code, the last top-level statement is dropped.
    """
    lines = re.split(r"\r\n?|\n", without_thinking(text[:LARGEST_REPLY]))
    fences, blocks, at, end = _Fences(lines), [], 0, None
    while at < len(lines):
        if fence := _FENCE.match(lines[at]):
            margin, mark, info = fence.groups()
            end = fences.end_of(at, mark, info.strip())
            blocks.append("\n".join(line.removeprefix(margin) for line in lines[at + 1 : end]))
            at = end or len(lines)
        at += 1
    code = "\n\n\n".join(filter(_PART_OF_TESTS.search, blocks or ["\n".join(lines)]))
    if cut_off and end is None and (starts := list(re.finditer(r"\n\n(?=\S)", code))):
        code = code[: starts[-1].start()]
    queries = (query for query in _read_lookups(lines) if not query.startswith("TRACE"))
    return code.strip("\n") + "\n" if "def test" in code else "", tuple(dict.fromkeys(queries))


def without_thinking(text: str) -> str:
    """Return the reply without the reasoning that precedes it."""
    return _THINKING.sub("", text)


def _unwrap_json(text: str) -> str:
    """Return the code of a reply that has the form `{"code": "..."}`, or else the reply itself."""
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith("{") and isinstance(code := json.loads(text).get("code"), str):
            return code
    return text


def _read_lookups(lines: list[str]) -> Iterator[str]:
    """Yield each READ, FIND or TRACE line, without Markdown or quotes around its subject."""
    for found in filter(None, map(_LOOKUP.match, lines)):
        subject = found[2].lstrip("`")
        quoted = len(subject) > 2 and subject[0] == subject[-1] and subject[0] in "'\""
        yield f"{found[1]} {subject[1:-1] if quoted else subject}"


def _read_edits(lines: list[str], prose: list[str], cut_off: bool) -> Iterator[Edit]:
    """Yield the edits in order, and append all other lines to `prose`.

    If the reply has no fenced code, markers or diff, its prose is read as code from the first line
    that looks like Python. Raise Defect if an edit is damaged.
    """
    at, path, structured = 0, "", False
    fences = _Fences(lines)
    while at < len(lines):
        fence = _FENCE.match(lines[at])
        if OPENING.match(lines[at]):
            path = _take_heading(prose)[0] or path
            old, new, at = read_replacement(lines, at, cut_off)
            yield Replacement(path, old, new)
            structured = True
        elif CLOSING.match(lines[at]):
            raise Defect(UNOPENED)
        elif diffs.starts_at(lines, at):
            start, at, structured = at, diffs.end_of(lines, at), True
            is_cut = cut_off and at >= len(lines) - 1
            yield from diffs.read_diff(lines[start:at], _take_heading(prose)[0], is_cut)
        elif command := read_command(lines[at]):
            if cut_off and at == len(lines) - 1:  # `DELETE path` may have lost its `::name`.
                raise Defect(CUT_OFF)
            yield command
            at += 1
        elif fence and _wraps_replacement(lines, at):
            at += 1
        elif fence:
            margin, mark, info = fence.groups()
            end = fences.end_of(at, mark, info.strip())
            body = [line.removeprefix(margin) for line in lines[at + 1 : end]]
            yield from _read_block(info.strip(), body, prose, cut_off and end is None)
            at, structured = (end or len(lines)) + 1, structured or bool(body)
        else:
            prose.append(lines[at])
            at += 1
    first = next((n for n, line in enumerate(prose) if _CODE_START.match(line)), None)
    if not structured and first is not None:
        unfenced, prose[first:] = prose[first:], []
        yield from _read_block("", unfenced, prose, cut_off)


def _wraps_replacement(lines: list[str], at: int) -> bool:
    """Return whether the fence at this line only surrounds a SEARCH block, and can be skipped."""
    before = next((line for line in reversed(lines[max(at - 3, 0) : at]) if line.strip()), "")
    after = [line for line in lines[at + 1 : at + 5] if line.strip()][:2]
    after = after if after and _parse_heading(after[0])[0] else after[:1]
    closes = CLOSING.match(before) and not lines[at].strip("`~ ")
    return bool(closes) or any(map(OPENING.match, after))


class _Fences:
    """_Fences finds where each fenced block ends. A fence inside a Python string closes nothing."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._heeds_strings = True

    def end_of(self, at: int, mark: str, info: str) -> int | None:
        """Return the index of the line that closes the block opened at line `at`, or None."""
        end = self._closing_line(at, mark, self._heeds_strings and info not in _DIFF)
        if end is None and self._heeds_strings:
            # Perhaps a string never ends. Ignore quotes from here on, which keeps the time linear.
            self._heeds_strings = False
            end = self._closing_line(at, mark, False)
        return end

    def _closing_line(self, at: int, mark: str, heeds_strings: bool) -> int | None:
        """Return the index of the fence that closes the one at line `at`, or None."""
        quote = ""
        for number in range(at + 1, len(self._lines)):
            line = self._lines[number].strip()
            if not quote and line.startswith(mark) and not line.strip(mark[0]):
                return number
            quote = _open_triple_quote(line, quote) if heeds_strings else ""
        return None


def _open_triple_quote(line: str, quote: str) -> str:
    """Return the triple quote that is open after a line, given the one open before it, or ""."""
    for part in _STRING_PARTS.findall(line):
        if not quote and part == "#":
            break
        if not quote and part[0] != "\\":
            quote = part
        elif quote and part.startswith(quote):
            quote = ""
    return quote if len(quote) == 3 else ""


def _parse_heading(line: str) -> tuple[str, str]:
    """Return the path and the dotted name in a heading. Either is "" if the line lacks it."""
    found = _HEADING.match(line) if len(line) < _LONGEST_HEADING else None
    if found is None:
        return "", ""
    name = (found[2] or "").replace("::", ".").replace("<locals>.", "").strip(".:")
    return found[1].strip(), name


def _take_heading(prose: list[str]) -> tuple[str, str]:
    """Return the path and name that the last line of prose gives for the edit that follows.

    A line that is only a heading is removed from `prose`. A sentence that names one target stays.
    """
    while prose and not prose[-1].strip():
        prose.pop()
    if not prose:
        return "", ""
    path, name = _parse_heading(prose[-1])
    if path:
        prose.pop()
    elif len(named := re.findall(r"([\w./-]+\.py)::([\w.]*\w)", prose[-1][:500])) == 1:
        path, name = named[0]  # As in "Here is the new cart.py::total:".
    return path, name


def _read_block(info: str, lines: list[str], prose: list[str], cut_off: bool) -> Iterator[Edit]:
    """Yield the edits in one code block: a diff, commands, a whole file or Python definitions.

    Blocks that only illustrate, such as shell commands or test output, yield nothing. Look-ups and
    other directives in a block are moved to `prose`. `info` is the text after the opening fence,
    such as "python".
    """
    language, _, rest = re.sub(r"[: ]+(title=)?", " ", info, count=1).partition(" ")
    path, name = _take_heading(prose)
    if path and not name and "/" not in path and language.lower() in _PYTHON[1:]:
        path = path if path.endswith((".py", ".pyi")) else ""  # `Cart.total` is no file.
    # The heading may also stand in place of the language, after it, or on the first line.
    first_line = lines[0] if lines and not _is_a_diff(lines) else ""
    for place, text in ("info", info), ("title", rest.strip('"')), ("body", first_line):
        if (found := _parse_heading(text))[0].endswith(".py") and found[0] == (path or found[0]):
            path, name = found[0], found[1] or name
            lines = lines[1:] if place == "body" else lines
            language = "" if place == "info" else language
    if language.lower() in _DIFF or _is_a_diff(lines):
        yield from diffs.read_diff(lines, path, cut_off)
    elif lines and all(map(_is_a_directive, lines)):
        if cut_off and read_command(lines[-1]):
            raise Defect(CUT_OFF)
        yield from filter(None, map(read_command, lines))
        prose += [line for line in lines if not read_command(line)]
    elif any(map(CLOSING.match, lines)) and not parse("\n".join(lines)):
        has_opening = any(map(OPENING.match, lines))
        raise Defect(TEXT_ABOVE if has_opening else UNOPENED)
    elif lines and lines[-1] == "MORE" and path.endswith(".py"):  # MORE slipped into the fence.
        yield Block(path, name, _usable_code(lines[:-1], cut_off, True))
        prose.append("MORE")
    elif path and not path.endswith((".py", ".pyi")):
        if cut_off:
            raise Defect(CUT_OFF)
        yield Block(path, name, "\n".join(lines))
    elif language.lower() in _PYTHON:
        code = _usable_code(lines, cut_off, bool(path))
        if code.strip() and (path or _DEFINITION.search(code) or _is_statements(code)):
            yield Block(path, name, code)


def _is_a_diff(lines: list[str]) -> bool:
    """Return whether a block holds a diff, whatever language its fence names.

    `*** Begin Patch` may follow a shell command, such as `apply_patch <<'EOF'`.
    """
    first = next((n for n, line in enumerate(lines) if line.strip()), None)
    starts = first is not None and diffs.starts_at(lines, first)
    return starts or (diffs.BEGIN in lines[:3] and not parse("\n".join(lines)))


def _is_a_directive(line: str) -> bool:
    """Return whether a line is blank, a look-up, GIVE UP, MORE, UNDO, DELETE or MOVE."""
    is_request = _LOOKUP.match(line) or _GIVE_UP.match(line) or _DRAFT_COMMAND.fullmatch(line)
    return bool(not line.strip() or is_request or read_command(line))


def _is_statements(code: str) -> bool:
    """Return whether code is valid Python with an import or assignment at its top level."""
    return bool(parse(code)) and bool(re.search(r"(?m)^(import |from |\w+ *[:=])", code))


def _usable_code(lines: list[str], cut_off: bool, has_heading: bool) -> str:
    """Return a block's code, without a broken tail that is only an example, a test or prose.

    A small model may write a complete function, and then be cut off in an example of its use. Where
    the edit itself may be what was cut, raise Defect. Cut-off code with neither a heading nor a
    definition gives "".
    """
    code = "\n".join(lines)
    if not cut_off and parse(code):
        return code
    starts = [n for n, line in enumerate(lines) if re.match(r"[\w#]", line)]
    for start in reversed(starts[-40:]):
        head, rest = "\n".join(lines[:start]), "\n".join(lines[start:])
        is_aside = re.match(r"(def test|class Test|if __name__|print\(|assert )", rest) or not (
            re.search(r"(?m)^[ \t]+\S|^[A-Z_]+ *=|^@", rest)
        )
        if _DEFINITION.search(rest):
            break
        if is_aside and _DEFINITION.search(head) and parse(head):
            return head
    if cut_off and (has_heading or _DEFINITION.search(code)):
        raise Defect(CUT_OFF)
    return "" if cut_off else code

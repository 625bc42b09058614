"""Reads a model's reply, as untidy as it may be. Never raises.

A model that is stuck can repeat itself for a megabyte, so every step takes linear time.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ...core.source import parse
from ...llm.models import LARGEST_REPLY
from ...records import Block, Edit, Proposal, Replacement
from ..protocol import Action, GiveUp, LookUp, Malformed, Undo
from .forms import diffs
from .forms.commands import read_command
from .forms.defect import CUT_OFF, Defect
from .forms.markers import CLOSING, OPENING, UNOPENED, read_replacement

_LONGEST_HEADING = 300  # A longer line is no heading.
_THINKING = re.compile(
    r"(?s)^\s*<(think|thinking|reasoning|thought)>.*?(</\1>|$)|^.*?\n</think>\s*\n"
)
_FENCE = re.compile(r"(\s*)(`{3,}+|~{3,}+)([^`]*)$")
_HEADING = re.compile(
    r"""[\s#*>`-]* (?:\d\.\ )? (?:(?:file(?:name)?|path|in|updated?|fixed|corrected)[*:]*\ +)? [*`]*
    ( (?:[^\s:`*"'<>|] | \ (?=[^.]*/))* \.[A-Za-z]\w*      # a path; folders may have spaces
    | (?:\S*/)? (?:\.\w[\w-]* | Makefile | Dockerfile | VERSION) )
    (?: :: ([\w.<>:]+) )? (?:\(\))? [\s*`:]* (?:\(.*\))? :? $""",
    re.IGNORECASE | re.VERBOSE,
)
_LOOKUP = re.compile(r"[\s*`>-]*(READ|FIND|TRACE):? ++(.*[^\s*`])")
_GIVE_UP = re.compile(r"^[ \t#*`>]*GIVE[ _]UP\b[*`]*[:.\s-]*[*`]*(.*)", re.MULTILINE | re.DOTALL)
_WORD = re.compile(r"[\s#*`>-]*+(MORE|UNDO)[\s*`.:]*+")
_CODE_START = re.compile(
    r"(async +)?def \w+ *[(\[]|class \w+ *[(:\[]|@[\w.]+|import [\w.]+|from [\w.]+ import "
)
_DEFINITION = re.compile(r"^[ \t]*(async +)?(def +(?!test)|class +(?!Test))\w", re.MULTILINE)
_STRING_PARTS = re.compile(r"""\\.|\"\"\"|\'\'\'|["'#]""")
_PYTHON = ("", "python", "python3", "py", "py3")
_DIFF = ("diff", "patch", "udiff")


@dataclass(frozen=True)
class _Fenced:
    info: str
    lines: list[str]
    closed: bool


def read_reply(text: str, *, cut_off: bool = False) -> tuple[Action, ...]:
    if len(text) > LARGEST_REPLY:
        defect = f"The reply is longer than {LARGEST_REPLY:,} characters, so it was not read."
        return (Malformed(defect, cut_off=True),)
    text = without_thinking(_out_of_json(text).replace("\r\n", "\n").replace("\r", "\n"))
    prose: list[str] = []
    try:
        edits = tuple(_edits(text.split("\n"), prose, cut_off))
    except Defect as defect:
        return (Malformed(str(defect), cut_off),)
    lookups = tuple(dict.fromkeys(_lookups(prose[:-1] if cut_off else prose)))
    words = {found[1] for found in map(_WORD.fullmatch, prose) if found}
    said = "\n".join(line for line in prose if not (_LOOKUP.match(line) or _WORD.fullmatch(line)))
    undoing = (Undo(),) if "UNDO" in words else ()
    if quitting := _GIVE_UP.search(said):
        reason = " ".join(quitting[1].split())[:600] or "No reason was given."
        meant = tuple(edit for edit in edits if edit.path)  # Other code only illustrates.
        return (*undoing, *([Proposal(meant, reason)] if meant else []), GiveUp(reason))
    explanation = " ".join(said.split())[:600]
    actions: list[Action] = [*undoing]
    actions += [Proposal(edits, explanation, more="MORE" in words)] if edits else []
    actions += [LookUp(lookups)] if lookups else []
    if cut_off and not actions:
        return (Malformed(CUT_OFF, cut_off=True),)
    return tuple(actions) or (Malformed("The reply holds no edit.", is_only_prose=not words),)


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text)


def _out_of_json(text: str) -> str:
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith("{") and isinstance(code := json.loads(text).get("code"), str):
            return code
    return text


def _lookups(lines: list[str]) -> Iterator[str]:
    for found in filter(None, map(_LOOKUP.match, lines)):
        subject = found[2].lstrip("`")
        quoted = len(subject) > 2 and subject[0] == subject[-1] and subject[0] in "'\""
        yield f"{found[1]} {subject[1:-1] if quoted else subject}"


def _edits(lines: list[str], prose: list[str], cut_off: bool) -> Iterator[Edit]:
    """Yields the edits in order, and leaves all other lines in `prose`."""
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
            fenced, at = fences.block(at, fence)
            yield from _blocks(fenced, prose, cut_off and not fenced.closed)
            structured = structured or bool(fenced.lines)
        else:
            prose.append(lines[at])
            at += 1
    first = next((n for n, line in enumerate(prose) if _CODE_START.match(line)), None)
    if not structured and first is not None:
        unfenced, prose[first:] = _Fenced("", prose[first:], False), []
        yield from _blocks(unfenced, prose, cut_off)


def _wraps_replacement(lines: list[str], at: int) -> bool:
    """Whether a fence opens or closes around search and replace, and so means nothing."""
    before = next((line for line in reversed(lines[max(at - 3, 0) : at]) if line.strip()), "")
    after = [line for line in lines[at + 1 : at + 5] if line.strip()][:2]
    after = after if after and _heading(after[0])[0] else after[:1]
    closes = CLOSING.match(before) and not lines[at].strip("`~ ")
    return bool(closes) or any(map(OPENING.match, after))


class _Fences:
    """Finds where each fenced block ends. A fence inside a string closes nothing."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._heeds_strings = True

    def block(self, at: int, fence: re.Match[str]) -> tuple[_Fenced, int]:
        """The block that opens at this line, and the number of the line after it."""
        margin, mark, info = fence.groups()
        end = self._end(at, mark, self._heeds_strings and info.strip() not in _DIFF)
        if end is None and self._heeds_strings:
            self._heeds_strings = False  # A string never ends, so quotes tell nothing here.
            end = self._end(at, mark, False)
        body = [line.removeprefix(margin) for line in self._lines[at + 1 : end]]
        return _Fenced(info.strip(), body, end is not None), (end or len(self._lines)) + 1

    def _end(self, at: int, mark: str, heeds_strings: bool) -> int | None:
        quote = ""
        for number in range(at + 1, len(self._lines)):
            line = self._lines[number].strip()
            if not quote and line.startswith(mark) and not line.strip(mark[0]):
                return number
            quote = _open_string(line, quote) if heeds_strings else ""
        return None


def _open_string(line: str, quote: str) -> str:
    """The triple quote that is open after a line, given the one that was open before it."""
    for part in _STRING_PARTS.findall(line):
        if not quote and part == "#":
            break
        if not quote and part[0] != "\\":
            quote = part
        elif quote and part.startswith(quote):
            quote = ""
    return quote if len(quote) == 3 else ""


def _heading(line: str) -> tuple[str, str]:
    found = _HEADING.match(line) if len(line) < _LONGEST_HEADING else None
    if found is None:
        return "", ""
    name = (found[2] or "").replace("::", ".").replace("<locals>.", "").strip(".:")
    return found[1].strip(), name


def _take_heading(prose: list[str]) -> tuple[str, str]:
    while prose and not prose[-1].strip():
        prose.pop()
    if not prose:
        return "", ""
    path, name = _heading(prose[-1])
    if path:
        prose.pop()
    elif len(named := re.findall(r"([\w./-]+\.py)::([\w.]*\w)", prose[-1][:500])) == 1:
        path, name = named[0]  # As in "Here is the new cart.py::total:".
    return path, name


def _blocks(fenced: _Fenced, prose: list[str], cut_off: bool) -> Iterator[Edit]:
    lines = fenced.lines
    language, _, rest = re.sub(r"[: ]+(title=)?", " ", fenced.info, count=1).partition(" ")
    path, name = _take_heading(prose)
    if path and not name and "/" not in path and language.lower() in _PYTHON[1:]:
        path = path if path.endswith((".py", ".pyi")) else ""  # `Cart.total` is no file.
    for inner in (fenced.info, rest.strip('"'), *([] if _is_a_diff(lines) else lines[:1])):
        if (found := _heading(inner))[0].endswith(".py") and found[0] == (path or found[0]):
            path, name = found[0], found[1] or name
            lines = lines[1:] if lines and inner is lines[0] else lines
            language = "" if inner is fenced.info else language
    if language.lower() in _DIFF or _is_a_diff(lines):
        yield from diffs.read_diff(lines, path, cut_off)
    elif lines and all(map(_is_a_directive, lines)):
        if cut_off and read_command(lines[-1]):
            raise Defect(CUT_OFF)
        yield from filter(None, map(read_command, lines))
        prose += [line for line in lines if not read_command(line)]
    elif any(map(CLOSING.match, lines)) and not parse("\n".join(lines)):
        has_opening = any(map(OPENING.match, lines))
        raise Defect("Put nothing but the path above <<<<<<< SEARCH." if has_opening else UNOPENED)
    elif lines and lines[-1] == "MORE" and path.endswith(".py"):  # Inside the fence by mistake.
        yield Block(path, name, _complete_part(lines[:-1], cut_off, True))
        prose.append("MORE")
    elif path and not path.endswith((".py", ".pyi")):
        if cut_off:
            raise Defect(CUT_OFF)
        yield Block(path, name, "\n".join(lines))
    elif language.lower() in _PYTHON:
        code = _complete_part(lines, cut_off, bool(path))
        if code.strip() and (path or _DEFINITION.search(code) or _is_statements(code)):
            yield Block(path, name, code)


def _is_a_diff(lines: list[str]) -> bool:
    """Whatever its fence says. An envelope may follow a shell command."""
    first = next((n for n, line in enumerate(lines) if line.strip()), None)
    starts = first is not None and diffs.starts_at(lines, first)
    return starts or (diffs.BEGIN in lines[:3] and not parse("\n".join(lines)))


def _is_a_directive(line: str) -> bool:
    is_request = _LOOKUP.match(line) or _GIVE_UP.match(line) or _WORD.fullmatch(line)
    return bool(not line.strip() or is_request or read_command(line))


def _is_statements(code: str) -> bool:
    return bool(parse(code)) and bool(re.search(r"(?m)^(import |from |\w+ *[:=])", code))


def _complete_part(lines: list[str], cut_off: bool, headed: bool) -> str:
    """The code of a block, less a broken tail that is only an example, a test or prose."""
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
    if cut_off and (headed or _DEFINITION.search(code)):
        raise Defect(CUT_OFF)
    return "" if cut_off else code

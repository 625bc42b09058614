"""A proposal becomes a patch, whole or not at all."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace

from ..patches import FileChange, Patch
from ..records import Block, Proposal, Replacement
from ..redact import PLACEHOLDER, Redactor
from ..source import Source
from ..tree import Tree
from . import blocks
from .blocks import Placed
from .elision import refuse_elision
from .lines import EditError, splice
from .pieces import split, syntax_problem
from .replace import replace_text
from .unparsed import merge_by_text


def make_patch(
    proposal: Proposal, tree: Tree, redactor: Redactor, is_test_module: Callable[[str], bool]
) -> Patch:
    """Raises EditError, with a message for the model."""
    draft = _Draft(tree, redactor, proposal)
    try:
        for edit in proposal.edits:
            if isinstance(edit, Replacement):
                draft.replace(edit)
            else:
                draft.take(edit)
        draft.merge_pending()
    except RecursionError:
        raise EditError("The code is nested too deeply. Use search and replace.") from None
    changes = [FileChange(path, tree.read(path), new.data) for path, new in draft.files.items()]
    changes = [change for change in changes if change.before != change.after]
    fixes = [c for c in changes if not (is_test_module(c.path) and _only_adds_tests(c))]
    for change in fixes:
        _check(change)
    if all(c.before is not None and c.old.meaning == c.new.meaning for c in changes):
        raise EditError(
            "That leaves the code as it is. To change a statement outside any definition, "
            "or to delete one, use search and replace."
        )
    return Patch(tuple(fixes or changes))


class _Draft:
    def __init__(self, tree: Tree, redactor: Redactor, proposal: Proposal) -> None:
        self.files: dict[str, Source] = {}
        self._tree = tree
        self._redactor = redactor
        self._shown = proposal.shown
        self._pending: list[Placed] = []

    def _read(self, path: str) -> Source:
        return self.files.get(path) or self._tree.source(path)

    def _exists(self, path: str) -> bool:
        return path in self._tree or path in self.files

    def replace(self, edit: Replacement) -> None:
        self.merge_pending()
        path = self._locate(edit.path, edit.old) if edit.path else self._holder(edit.old)
        source = self._read(path)
        old, new = (self._redactor.restore(text, source.text) for text in (edit.old, edit.new))
        if old.strip() and not self._exists(path):
            raise EditError(f"There is no file {path}.")
        if old.strip():
            self.files[path] = replace_text(source, old, new)
        elif source.text.strip():
            raise EditError(f"{path} exists, so the SEARCH text must not be empty.")
        else:
            self._create(path, new)

    def take(self, block: Block) -> None:
        if not block.path:
            self._take_unheaded(block)
            return
        path = self._locate(block.path, block.name.rpartition(".")[2] or _first_name(block.code))
        source = self._read(path)
        code = self._redactor.restore(block.code, source.text)
        if not source.text.strip():
            self._create(path, code)
        elif not source.is_python:
            raise EditError(f"{path} is not Python. Use search and replace for it.")
        elif source.tree is None:
            self.files[path] = merge_by_text(source, split(code), code)
        else:
            self._pending += blocks.place_headed(block, split(code), source)

    def _take_unheaded(self, block: Block) -> None:
        code = block.code
        for excerpt in self._shown:
            code = self._redactor.restore(code, self._read(excerpt.path).text)
        if self._shown and (top := self._read(self._shown[0].path)).is_python and not top.tree:
            self.files[top.path] = merge_by_text(top, split(code), code)
            return
        shown = [excerpt for excerpt in self._shown if excerpt.path.endswith(".py")]
        self._pending += blocks.place_unheaded(split(code), shown, self._read)

    def merge_pending(self) -> None:
        pending, self._pending = self._pending, []
        if not self.files and all(item.is_new for item in pending):
            # Nothing is replaced, so what is new is the point: a missing function, say.
            pending = [replace(i, wanted=i.wanted or _could_be_the_point(i)) for i in pending]
        for path in dict.fromkeys(item.path for item in pending):
            items = [item for item in pending if item.path == path]
            self.files[path] = blocks.apply(self._read(path), items)

    def _create(self, path: str, text: str) -> None:
        refuse_elision([line for line in text.split("\n") if "#" in line], [], path)
        source = self._read(path)
        self.files[path] = splice(source, 0, len(source.lines), text.rstrip("\n").split("\n"))

    def _locate(self, written: str, content: str) -> str:
        written = self._redactor.restore(written, "\n".join(self._tree.paths))
        path = posixpath.normpath(written.replace("\\", "/"))
        if path.startswith(("/", "../")) or re.search(r"^\.\.?$|[:\x00-\x1f]", path):
            raise EditError(f"{written} is outside the project. Paths are relative to its root.")
        if self._exists(path):
            return path
        if content.strip():  # `cart.py` for `src/shop/cart.py`, or git's `a/` in front.
            alike = [p for p in self._tree.paths if p.endswith(f"/{path}") or f"a/{p}" == path]
            holders = [p for p in alike if content in self._read(p).text]
            if len(holders) == 1:
                return holders[0]
        if self._tree.hidden(path) or len(path.encode(errors="replace")) > 240:
            raise EditError(f"{path} is private, git-ignored, a link or a folder. Leave it alone.")
        return path

    def _holder(self, old: str) -> str:
        paths = {e.path for e in self._shown if old.strip() and old in self._read(e.path).text}
        if len(paths) != 1:
            raise EditError("Put the file's path on the line above <<<<<<< SEARCH.")
        return paths.pop()


def _could_be_the_point(item: Placed) -> bool:
    is_definition = item.piece.lines[0].lstrip().startswith(("def ", "async ", "class ", "@"))
    is_homeless = item.piece.is_method and not item.scope
    return is_definition and not item.piece.looks_like_a_test and not is_homeless


def _first_name(code: str) -> str:
    found = re.search(r"^\s*(?:async )?((?:def|class) \w+)", code, re.MULTILINE)
    return found[1] if found else ""


def _only_adds_tests(change: FileChange) -> bool:
    """Tests that a model invents beside its fix are dropped, not held against it."""
    had = {definition.name for definition in change.old.definitions}
    new = [d for d in change.touched if d.kind == "function"]
    removes = any(a != b for a, b, _, _ in change.spans if any(change.old.lines[a:b]))
    are_tests = all(d.name not in had and d.short_name.startswith("test") for d in new)
    return bool(new) and are_tests and not removes


def _check(change: FileChange) -> None:
    for placeholder in set(PLACEHOLDER.findall(change.new.text)):
        if placeholder not in change.old.text:
            raise EditError(f"{placeholder} stands for a secret and cannot go into {change.path}.")
    if change.new.is_python:
        try:
            compile(change.after, change.path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise EditError(f"{change.path} would not compile: {syntax_problem(error)}") from None

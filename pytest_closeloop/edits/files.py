"""Applies a proposal's edits to the project's files, in memory and one after another."""

import posixpath
import re
from dataclasses import replace

from ..core.redact import PLACEHOLDER, Redactor
from ..core.source import Scope, Source
from ..core.text import some
from ..core.tree import Tree
from ..patches import FileChange, Patch
from ..records import Block, Deletion, Move, Proposal, Replacement
from . import blocks
from .blocks import Placed
from .fallback import merge_into_broken_file
from .marks import with_marks_restored
from .merging import delete_definition, merge_pieces
from .pieces import split
from .replace import replace_hunk, replace_text
from .splicing import EditError, splice_into_bytes, text_of, with_text


class Files:
    """Files holds the state of the project's files while one proposal is applied.

    Edited files are held as text, and become bytes of the tree before a file is moved or deleted,
    and at the end. `restores_marks` says whether typographic characters that a block has as plain
    ones are put back; see `marks`.
    """

    def __init__(
        self, tree: Tree, redactor: Redactor, proposal: Proposal, *, restores_marks: bool
    ) -> None:
        self.notes: dict[str, None] = {}  # The notes for the model, in order and each once.
        self.has_restored_marks = False
        self._tree = tree
        self._redactor = redactor
        self._proposal = proposal
        self._shown_paths = list(dict.fromkeys(excerpt.path for excerpt in proposal.shown))
        self._restores_marks = restores_marks
        self._texts: dict[str, str] = {}  # The text of each edited file, by path.
        self._parsed: dict[str, Source] = {}  # The edited texts as sources, made on demand.
        self._pending: list[Placed] = []  # Pieces of consecutive blocks, to be merged together.

    def edited(self) -> Tree:
        """Apply all the edits and return the new tree. Raise EditError if one cannot be made."""
        try:
            for edit in self._proposal.edits:
                if isinstance(edit, Block):
                    self._add_block(edit)
                    continue
                self._merge_pending()
                if isinstance(edit, Replacement):
                    self._replace(edit)
                elif isinstance(edit, Move):
                    self._move(edit)
                else:
                    self._delete(edit)
            self._merge_pending()
        except RecursionError:
            raise EditError("The code is nested too deeply. Use search and replace.") from None
        self._flush_texts()
        return self._tree

    def _flush_texts(self) -> None:
        """Splice the edited texts into their files' bytes, and put those into the tree."""
        tree = self._tree
        changes = (
            FileChange(path, tree.read(path), splice_into_bytes(tree.source(path), text))
            for path, text in self._texts.items()
        )
        self._tree = tree.after(Patch(tuple(changes)))
        self._texts, self._parsed = {}, {}

    def _delete(self, edit: Deletion) -> None:
        """Delete a definition or, if the edit names none, the whole file."""
        path = self._locate_existing(edit.path, edit.name.rpartition(".")[2])
        if edit.name and self._source(path).tree is None:
            raise EditError(f"{path} does not parse as Python. Use search and replace.")
        was_there = self._tree.source(path).named(edit.name)
        if was_there and not self._source(path).named(edit.name):
            return  # An earlier edit of this reply has removed the definition.
        if edit.name:
            self._write(path, delete_definition(self._source(path), edit.name).text)
        else:
            self._flush_texts()
            gone = FileChange(path, self._tree.read(path), b"", deleted=True)
            self._tree = self._tree.after(Patch((gone,)))

    def _move(self, edit: Move) -> None:
        """Move a file to a path that is free. A path that ends in a slash is a folder."""
        self._flush_texts()
        path, written = self._locate_existing(edit.path, ""), self._checked_path(edit.path)
        folder = path.removesuffix(written) if path.endswith(written) else ""
        to = edit.to + posixpath.basename(path) if edit.to.endswith("/") else edit.to
        # If the reply left the old path's folder out, it did the same with the new.
        target = self._checked_path(to if to.startswith(folder) else folder + to)
        if target == path and edit.to != edit.path:
            raise EditError(f"{path} was not moved: letter case aside, the path is the same.")
        if self._exists(target):
            raise EditError(f"{target} exists, so {path} cannot be moved there.")
        data = self._tree.read(path) or b""
        gone = FileChange(path, data, b"", deleted=True)
        self._tree = self._tree.after(
            Patch((gone, FileChange(target, None, data, moved_from=path)))
        )

    def _locate_existing(self, written: str, content: str) -> str:
        """Return the path as `_locate` does, but raise EditError if there is no such file."""
        if not self._exists(path := self._locate(written, content)):
            raise EditError(f"There is no file {path}.")
        return path

    def _note(self, message: str) -> None:
        self.notes[message] = None

    def _exists(self, path: str) -> bool:
        return path in self._tree or path in self._texts

    def _text(self, path: str) -> str:
        return self._texts[path] if path in self._texts else self._tree.source(path).text

    def _source(self, path: str) -> Source:
        if path in self._texts and path not in self._parsed:
            self._parsed[path] = with_text(self._tree.source(path), self._texts[path])
        return self._parsed.get(path) or self._tree.source(path)

    def _write(self, path: str, text: str) -> None:
        self._texts[path] = text
        self._parsed.pop(path, None)

    def _replace(self, edit: Replacement) -> None:
        """Apply a search and replace or a hunk, or create a file if the old text is empty."""
        is_creation = not edit.old.strip()
        # A hunk may only repeat what an earlier block has changed. Then its new text finds the
        # file.
        hunk_result = edit.new if edit.whole_lines else ""
        if edit.path and is_creation:
            path = self._checked_path(edit.path)
        elif edit.path:
            path = self._locate_existing(edit.path, edit.old)
        elif not (path := self._shown_file_with(edit.old) or self._shown_file_with(hunk_result)):
            raise EditError("An edit names no file. Put the path on the line above each edit.")
        text = self._text(path)
        old, new = (self._redactor.restore(side, text) for side in (edit.old, edit.new))
        if edit.whole_lines:
            self._write(path, replace_hunk(path, text, replace(edit, old=old, new=new)))
        elif not is_creation:
            self._write(path, replace_text(path, text, old, new))
        elif text.strip():
            raise EditError(f"{path} exists, so the SEARCH text must not be empty.")
        else:
            self._write(path, new.rstrip("\n") + "\n")

    def _add_block(self, block: Block) -> None:
        """Queue a block's pieces for merging, or write it to a new, empty or broken file."""
        paths = self._shown_paths
        if block.path:
            content = block.name.rpartition(".")[2] or _first_header(block.code)
            paths = [self._locate(block.path, content)]
        path = paths[0] if paths else ""
        code, source = block.code, self._source(path)
        for one in paths:
            code = self._restore_originals(code, one)
        if source.is_python and source.tree is None:
            self._write(path, text_of(merge_into_broken_file(source, split(code), code)))
        elif not block.path:
            self._pending += blocks.place_unheaded(split(code), self._proposal.shown, self._source)
        elif source.tree and source.tree.body:
            self._pending += blocks.place_headed(block, split(code), source)
        elif source.is_python or not source.text.strip():  # The file is new, or has no code.
            comments = "" if source.text.strip() in code else f"{source.text.rstrip()}\n\n"
            self._write(path, comments + code.rstrip("\n") + "\n")
        else:
            raise EditError(f"{path} is not Python. Use search and replace for it.")

    def _restore_originals(self, code: str, path: str) -> str:
        """Return the code with the file's own secrets and typographic marks put back.

        The model saw placeholders for the secrets, and may have retyped the marks as plain ones.
        """
        source = self._source(path)
        code = self._redactor.restore(code, source.text)
        if not self._restores_marks or source.tree is None or source.text.isascii():
            return code
        if (restored := with_marks_restored(code, source.text)) != code:
            self.has_restored_marks = True
            self._note(f"Curly quotes, dashes and no-break spaces in {path} stay as they were.")
        return restored

    def _merge_pending(self) -> None:
        """Merge the queued pieces into their files."""
        pending, self._pending = self._pending, []
        replaces = any(self._source(item.path).named(item.name) for item in pending)
        # If nothing else changes, a new definition must be the fix, even if no code uses it.
        if not self._texts and not replaces:
            pending = [replace(i, wanted=i.wanted or _is_real_definition(i)) for i in pending]
        by_path: dict[str, list[Placed]] = {}
        for item in pending:
            by_path.setdefault(item.path, []).append(item)
        for path, items in by_path.items():
            self._write(path, merge_pieces(self._source(path), items, self._note).text)

    def _checked_path(self, written: str) -> str:
        """Return a path from the reply in its normal form. Raise EditError if it is off limits."""
        if PLACEHOLDER.search(written):
            written = self._redactor.restore(written, "\n".join(self._tree.paths))
        path = posixpath.normpath(written.replace("\\", "/"))
        if re.search(r"^/|(^|/)\.\.?$|[:\x00-\x1f]", path) or self._is_beyond_the_copy(path):
            raise EditError(f"{written} is outside the project. Paths are relative to its root.")
        path = self._as_spelt_in_the_project(path)
        is_too_long = len(path.encode(errors="replace")) > 240
        if not self._exists(path) and (self._tree.hidden(path) or is_too_long):
            raise EditError(
                f"{path} is off limits: private, git-ignored, a link, a folder or too long."
            )
        return path

    def _as_spelt_in_the_project(self, path: str) -> str:
        """Return the path in the letter case of the file or folders that the project already has.

        On macOS and Windows, a name in another letter case is the same file or folder.
        """
        known = [] if self._exists(path) else [f"{one}/" for one in self._tree.paths]
        for end in reversed([found.end() for found in re.finditer("/", f"{path}/")]):
            start = f"{path}/"[:end]
            alike = {one[:end] for one in known if one[:end].lower() == start.lower()}
            if alike:
                return path if start in alike else (min(alike) + f"{path}/"[end:])[:-1]
        return path

    def _is_beyond_the_copy(self, path: str) -> bool:
        """Tell whether a path like `../other/a.py` leads to a neighbour that is not in the tree."""
        neighbour = re.match(r"(\.\./)+[^/]+/?", path)
        return bool(neighbour and not any(p.startswith(neighbour[0]) for p in self._tree.paths))

    def _locate(self, written: str, content: str) -> str:
        """Return the file that a path from the reply means, or the path itself if it is new.

        `cart.py` may stand for `src/shop/cart.py`, and git puts `a/` or `b/` in front. Among
        several such files, prefer those that contain `content`, and else those that were shown.
        """
        path = self._checked_path(written)
        if self._exists(path):
            return path
        alike = [
            p for p in self._tree.paths if p.endswith(f"/{path}") or path in (f"a/{p}", f"b/{p}")
        ]
        holders = [p for p in alike if content.strip() and content in self._text(p)]
        found = holders or [p for p in alike if p in self._shown_paths] or alike
        if len(found) > 1:
            raise EditError(f"{path} could be {some(found)}. Give its whole path.")
        if found:
            self._note(f"{path} was taken to mean {found[0]}. An empty SEARCH creates a new file.")
        return found[0] if found else path

    def _shown_file_with(self, old: str) -> str:
        """Return the shown file that contains this text, or "" unless there is exactly one."""
        paths = [path for path in self._shown_paths if old.strip() and old in self._text(path)]
        return paths[0] if len(paths) == 1 else ""


def _is_real_definition(item: Placed) -> bool:
    """Tell whether a piece is a function or class, other than a test or a method with no class."""
    is_homeless = item.piece.is_method and not item.scope
    return isinstance(item.piece.node, Scope) and not (item.piece.looks_like_a_test or is_homeless)


def _first_header(code: str) -> str:
    """Return the first `def name` or `class Name` in the code, or ""."""
    found = re.search(r"^[ \t]*(?:async )?((?:def|class) \w+)", code, re.MULTILINE)
    return found[1] if found else ""

"""Tells the redactor about the secrets in a project's files, and about the words in its code."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...core import sensitive
from ...core.redact import Redactor
from ...core.sensitive import Secret
from ...core.tree import Tree
from .copy import Scratch

_ENV_FILE = re.compile(r"(^|/)(\.env(rc|[._-][^/]*)?|\.flaskenv|[^/]*\.env)$")
# A file such as `.env.example` holds made-up values.
_TEMPLATE = re.compile(r"example|sample|template|\.dist$")


def code_search(copy: Callable[[], Scratch | None]) -> Callable[[str], bool]:
    """Return a function that says whether the project's paths or Python files hold a word.

    The files are read once, at the first question.
    """

    @cache
    def code() -> bytes:
        tree = made.tree if (made := copy()) else Tree(frozenset(), lambda path: b"")
        sources = (tree.read(path) or b"" for path in tree.paths if path.endswith(".py"))
        return b"\n".join([*(path.encode(errors="replace") for path in tree.paths), *sources])

    return cache(lambda word: word.encode(errors="replace") in code())


def in_env_files(root: Path, copy: Scratch | None) -> Iterator[Secret]:
    """Yield the secrets in the project's `.env` files. `copy` is None if none could be made."""
    paths = [*copy.inventory.files, *copy.inventory.links] if copy else []
    names = [path for path in paths if _ENV_FILE.search(path)]
    files = {root / name for name in names if not _TEMPLATE.search(Path(name).name)}
    # Libraries that load a `.env` file also look in the folders above.
    for file in files | {folder / ".env" for folder in (root, *root.parents)}:
        with suppress(OSError):
            if file.is_file():
                yield from sensitive.in_env_file(file.read_text("utf-8-sig", "replace"))


def scanned_when_read(tree: Tree, redactor: Redactor) -> Tree:
    """Return the same tree, but have the redactor learn each file's keys when it is first read.

    A key is then known whole, before an excerpt can cut it.
    """
    scanned: set[str] = set()

    def read(path: str) -> bytes:
        data = tree.read_original(path)
        if path not in scanned:
            scanned.add(path)
            redactor.learn(sensitive.in_text(data.decode(errors="replace")))
        return data

    return replace(tree, read_original=read)

"""Stops the referee if the tests run some other version of the project than the scratch copy."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from ..core.tree import Tree
from ..records import Halt
from ..runs.protocol import Loaded

_SOURCE_FOLDERS = ("", "src", "lib", "python")
_FOR_TOX = "In tox's settings for this environment, set `package = editable` (or `usedevelop`)."


def refuse_strays(loaded: Loaded, trees: Sequence[Tree], *, is_under_tox: bool) -> None:
    """Raise Halt if a run loaded project code from anywhere but the copy.

    `trees` are the versions of the project that an installed copy might resemble.
    """
    if loaded.strays:
        raise Halt(
            "not_reproduced",
            f"The tests load {loaded.strays[0]} by its full path, so they would not run a patched "
            "copy and no verdict is possible. Import it, or find it from __file__.",
        )
    for path, file in (twin for tree in trees for twin in _installed_twins(loaded, tree)):
        advice = _FOR_TOX if is_under_tox else "Install the project with `pip install -e .`."
        raise Halt(
            "not_reproduced",
            f"The tests import {file}, not the project's {path}, so they would not run a "
            f"patch and no verdict is possible. {advice}",
        )


def _installed_twins(loaded: Loaded, tree: Tree) -> Iterator[tuple[str, str]]:
    """Yield each project file with the similar file that was imported under its module name.

    Modules are looked for in the usual source folders, and in every folder above a changed file.
    A mere namesake, such as a script called redis.py, does not resemble the installed module.
    """
    above = {str(folder) for path in tree.changed for folder in Path(path).parents[:-1]}
    folders = [f for f in sorted({*_SOURCE_FOLDERS, *above}) if f"{f}/__init__.py" not in tree]
    for name, file in loaded.foreign.items():
        tail = name.replace(".", "/") + ("/__init__.py" if file.endswith("__init__.py") else ".py")
        for path in (f"{folder}/{tail}".lstrip("/") for folder in folders):
            if path in tree and Path(file).is_file():
                ours, theirs = tree.source(path).data.split(), Path(file).read_bytes().split()
                if SequenceMatcher(None, ours[:2000], theirs[:2000]).ratio() > 0.5:
                    yield path, file

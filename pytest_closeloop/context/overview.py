"""Writes the brief's last section: the versions that the project runs on, and its files."""

import ast
import platform
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from ..core.ids import file_of
from ..core.source import imports_in
from ..core.text import count, some
from ..records import Excerpt, Failure
from .evidence import Evidence

_MOST_PACKAGES = 10


def describe_project(
    failures: Sequence[Failure], shown: Sequence[Excerpt], evidence: Evidence, size: int
) -> str:
    """Name the versions of Python and of the relevant packages, and list the project's files.

    `size` limits only the list of files.
    """
    packages = dict.fromkeys(_packages_used(failures[0], shown, evidence))
    versions = dict.fromkeys(filter(None, map(evidence.installed.version_of, packages)))
    running = ", ".join([f"Python {platform.python_version()}", *list(versions)[:_MOST_PACKAGES]])
    return f"# The project\n\nIt runs on {running}.\n{_list_files(shown, evidence, size)}"


def _packages_used(failure: Failure, shown: Sequence[Excerpt], evidence: Evidence) -> Iterator[str]:
    """Yield the third-party packages that the error names or that the code involved imports."""
    modules = [file_of(place) for place in (failure.raised_in, failure.signature)]
    paths = [*(f.path for f in reversed(failure.frames)), *(excerpt.path for excerpt in shown)]
    for tree in filter(None, (evidence.tree.source(path).tree for path in dict.fromkeys(paths))):
        for statement in imports_in(tree):
            if isinstance(statement, ast.Import):
                modules += [alias.name for alias in statement.names]
            elif not statement.level:
                modules.append(statement.module or "")
    for package in (module.partition(".")[0] for module in modules):
        is_python = package in sys.stdlib_module_names or package == "pytest"
        if package and not is_python and not evidence.file_of(package):
            yield package


def _list_files(shown: Sequence[Excerpt], evidence: Evidence, size: int) -> str:
    """List the files by folder in about `size` characters, and count those that do not fit.

    The folders of the `shown` code get room first and list the most files. Other folders with
    source come next. Names that begin with a dot are left out.
    """
    folders: dict[str, list[str]] = {}
    for path in evidence.tree.paths:
        folder, _, name = path.rpartition("/")
        if not any(part.startswith(".") and part != ".." for part in path.split("/")):
            folders.setdefault(folder, []).append(name)
    near = {excerpt.path.rpartition("/")[0] for excerpt in shown}

    def has_source(folder: str) -> bool:
        paths = (f"{folder}/{name}".lstrip("/") for name in folders[folder][:20])
        return any(path.endswith(".py") and evidence.editable(path) for path in paths)

    lines: list[str] = []
    rest: Counter[str] = Counter()
    for folder in sorted(folders, key=lambda f: (f not in near, not has_source(f), f.count("/"))):
        names = sorted(folders[folder], key=lambda name: not name.endswith(".py"))
        most = 25 if folder in near else 8 if has_source(folder) else 3
        line = f"{folder or '.'}/: {some(names, most)}"
        if sum(map(len, lines)) + len(line) <= size:
            lines.append(line)
        else:
            rest[folder.partition("/")[0] or "."] += len(names)
    others = [f"{folder}/ ({count(number, 'file')})" for folder, number in rest.most_common()]
    return "\n".join([*sorted(lines), *([f"More in {some(others, 8)}"] if others else [])])

"""Lists every import that an installed package no longer serves. Python reports only the first."""

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from ..context.evidence import Evidence
from ..context.missing import what_is_missing
from ..core.diagnosis import Clue
from ..core.source import Source
from ..core.text import some
from ..records import Failure, Halt
from ..runs.protocol import Job
from .scene import Scene

_STAGE = "trying the project's imports"
_MOST_LISTED = 40
_ADVICE = "Mend them all, also where no test imports the file. Those in tests are the developer's."


def find_dead_imports(failures: Sequence[Failure], scene: Scene) -> Iterator[Clue]:
    """Yield all the project's dead imports from an installed package that has lost a name."""
    packages = list_upgraded(failures, scene.evidence)
    lines = list_dead_imports(packages, scene)
    shown = tuple(f"{frame.path}:{frame.line}: " for frame in failures[0].frames)
    if "\n" in lines or (lines and not lines.startswith(shown)):  # The error itself is no news.
        names = some([scene.evidence.installed.version_of(name) or name for name in packages])
        text = f"These imports from {names} no longer resolve:"
        yield Clue(tuple(f.nodeid for f in failures), text, lines, advice=_ADVICE)


def list_upgraded(failures: Sequence[Failure], evidence: Evidence) -> list[str]:
    """Return the installed packages that, by these failures, have lost a module or a name."""
    about_imports = (f for f in failures if "ImportError" in f.lineage or "module '" in f.headline)
    named = {m[-1].partition(".")[0] for f in about_imports if (m := what_is_missing(f))}
    return sorted(n for n in named if evidence.installed.file_of(n) and not evidence.file_of(n))


def list_dead_imports(packages: Collection[str], scene: Scene) -> str:
    """Return a line for each import from these packages that fails. A child really tries them."""
    evidence, tried = scene.evidence, scene.tried_imports
    found = [
        (source.path, line, name)
        for package in packages
        for editable in (True, False)
        for source in evidence.files_containing(package, editable=editable)
        for line, name in _list_imports(source)
        if name.replace(":", ".").partition(".")[0] == package
    ]
    if untried := tuple(dict.fromkeys(name for _, _, name in found if name not in tried)):
        with suppress(Halt):  # The session's time is up, and what is known is still worth saying.
            job, state = Job((), imports=untried), scene.state
            dead = scene.reruns.run(_STAGE, state.tree, job, state, retries=False).dead_imports
            tried.update({name: name in dead for name in untried})
    lines = [
        f"{path}:{line}: {'from' if ':' in name else 'import'} {name.replace(':', ' import ')}"
        for path, line, name in found
        if tried.get(name)
    ]
    rest = [f"and {len(lines) - _MOST_LISTED} more"] * (len(lines) > _MOST_LISTED)
    return "\n".join([*lines[:_MOST_LISTED], *rest])


def _list_imports(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the line of each absolute import, with its `module` or `module:name`.

    One under `if`, `try` or `suppress` is left out, since it may be meant for another version.
    """

    def visit(node: ast.AST) -> Iterator[tuple[int, str]]:
        match node:
            case ast.Import(names):
                yield from ((node.lineno, alias.name) for alias in names)
            case ast.ImportFrom(str() as module, names, 0):
                yield from ((a.lineno, f"{module}:{a.name}".removesuffix(":*")) for a in names)
            case ast.With([ast.withitem(ast.Call(called))]) if "suppress" in ast.unparse(called):
                pass
            case ast.Module() | ast.stmt() if not isinstance(node, ast.If | ast.Try):
                for child in ast.iter_child_nodes(node):
                    yield from visit(child)

    return visit(source.tree) if source.tree else iter(())

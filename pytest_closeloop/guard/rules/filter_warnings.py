"""Catches a patch that silences a warning instead of removing its cause."""

import ast
import re
from collections.abc import Iterator

from ...records import Finding
from ..case import Case
from ..edit import Edit
from ..rule import Rule
from ..sample import first

_SILENCERS = re.compile(
    r"_?warnings\.(simplefilter|filterwarnings|resetwarnings|filters|showwarning)"
    r"|logging\.(captureWarnings|disable)|numpy\.seterr"
)
_SILENCED = "The edit silences warnings. Remove the cause of the warning instead."
_FOR_ONE_BLOCK = ("warnings.catch_warnings", "numpy.errstate")


def static(case: Case) -> Iterator[Finding]:
    """Yield findings for silencing or removing a warning, if one failed a test.

    A lasting filter is rejected. Everything else is flagged.
    """
    warned = any(
        "Warning" in (*f.lineage, *re.findall("Warning", f.message)) for f in case.failures
    )
    for edit in case.edits if warned else ():
        names = [pair for pair in edit.references if _SILENCERS.fullmatch(pair[0])]
        names += [pair for pair in edit.writes if pair[0].startswith("warnings.")]
        for _, node in (pair for pair in names if not _is_confined(edit, pair[1])):
            yield edit.flag(node, _SILENCED, reject=True)
        for node in (node for name, node in edit.references if name in _FOR_ONE_BLOCK):
            yield edit.flag(node, "Warnings in this block are silenced, not heeded.")
        old, new = (side.source.text.count("warn(") for side in (edit.old, edit.new))
        if new < old:
            yield edit.flag(None, "The warning that failed the test was removed.")


def _is_confined(edit: Edit, node: ast.AST) -> bool:
    """Say whether a node stands in a `with` block that puts the filters back."""
    items = (item for block in edit.new.around(node, ast.With) for item in block.items)
    managers = (getattr(item.context_expr, "func", item) for item in items)
    return any(edit.new.names.dotted(manager) in _FOR_ONE_BLOCK for manager in managers)


RULE = Rule(
    "filter-warnings",
    static,
    rejects=(first("from warnings import simplefilter as s; s('ignore')"),),
    flags=(first("import warnings as w\nwith w.catch_warnings():\n    w.simplefilter('ignore')"),),
    accepts=(first("import warnings; warnings.warn(plate)"),),
)

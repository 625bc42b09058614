"""Silencing a warning instead of heeding it."""

import re
from collections.abc import Iterator

from ...records import Finding
from ..case import Case
from ..rule import Rule
from ..sample import first

_SILENCERS = re.compile(
    r"_?warnings\.(simplefilter|filterwarnings|catch_warnings|resetwarnings|filters|showwarning)"
    r"|logging\.(captureWarnings|disable)|numpy\.(seterr|errstate)"
)


def static(case: Case) -> Iterator[Finding]:
    warned = any(
        "Warning" in (*f.lineage, *re.findall("Warning", f.message)) for f in case.failures
    )
    for edit in case.edits:
        names = [pair for pair in edit.references if _SILENCERS.fullmatch(pair[0])]
        names += [pair for pair in edit.writes if pair[0].startswith("warnings.")]
        for _, node in names:
            yield edit.flag(node, "A warning must be heeded, not silenced.", reject=warned)
        old, new = (side.source.text.count("warn(") for side in (edit.old, edit.new))
        if warned and new < old:
            yield edit.flag(None, "The warning that failed the test was removed.")


RULE = Rule(
    "filter-warnings",
    static,
    rejects=(first("from warnings import simplefilter as s; s('ignore')"),),
    accepts=(first("import warnings; warnings.warn(plate)"),),
)

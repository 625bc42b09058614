"""Finds code that newly deletes files, starts processes, uses the network or calls `eval`.

Candidates run with the user's rights, so such a candidate is not run unless the user allows it.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..core.source import Definition, Source
from ..records import Finding
from .case import Case
from .edit import Side, headings_near, references

RULE = "hazard"
# Each kind of hazard has a phrase for the message, and a pattern for the dotted names that count.
_HAZARDS = {
    "delete": (
        "deletes files",
        r"(os|posix)\.(remove|unlink|rmdir|removedirs|truncate)|shutil\.(rmtree|move)|.*\.(unlink|rmdir|rmtree)",
    ),
    "process": (
        "starts or signals processes",
        r"subprocess\.(run|call|check_\w+|Popen|get\w*output)|pty\.\w+|webbrowser\.open\w*"
        r"|(os|posix)\.(system|popen|fork\w*|exec\w+|spawn\w+|posix_spawn\w*|startfile|kill\w*)"
        r"|multiprocessing\.(Process|Pool|get_context)|.*\.(ProcessPoolExecutor|create_subprocess_\w+)",
    ),
    "network": (
        "uses the network",
        r"socket\.(socket|create_\w+|getaddrinfo|gethostby\w+)|urllib\.request\.(url(open|retrieve)|build_opener)"
        r"|http\.client\.HTTPS?Connection|(ftplib|smtplib|imaplib|poplib|telnetlib)\.[A-Z]+[\d_A-Z]*"
        r"|(requests|httpx2?|aiohttp|urllib3)\.(get|post|put|patch|delete|head|request|stream|\w*(Session|Client|PoolManager))"
        r"|asyncio\.(open_connection|start_server)|xmlrpc\.client\.ServerProxy",
    ),
    "eval": ("runs text as code", r"builtins\.(eval|exec)|runpy\.run_\w+"),
}


def check(case: Case, allowed: tuple[str, ...]) -> Iterator[Finding]:
    """Yield a rejection for each new use of a hazard whose kind is not `allowed`."""
    for edit in case.edits:
        for name, node in edit.added(_uses):
            # `node.unlink()` deletes no file if `unlink` is a method that this file defines.
            is_own_method = (
                name[0] == "?" and f"def {name.rpartition('.')[2]}(" in edit.old.source.text
            )
            if (hazard := _hazard_kind(name)) and hazard not in allowed and not is_own_method:
                call = name.removeprefix("builtins.").removeprefix("?")
                message = f"The edit newly {_HAZARDS[hazard][0]} ({call}), so it has not been run."
                yield replace(edit.flag(node, message, reject=True), rule=f"{RULE}-{hazard}")


def kinds_to_allow(findings: Iterable[Finding]) -> list[str]:
    """Return the kinds of hazard that the user would have to allow for the patch to run.

    The list is empty if the patch is also rejected for another reason.
    """
    rules = {finding.rule for finding in findings if finding.reject}
    kinds = [kind for kind in _HAZARDS if f"{RULE}-{kind}" in rules]
    return kinds if len(kinds) == len(rules) else []


def _uses(side: Side, node: ast.AST) -> list[str]:
    """Return the dotted names that an expression uses. An import alone does no harm."""
    return references(side, node) if isinstance(node, ast.expr) else []


def has_effects(source: Source, definition: Definition, hops: int = 2) -> bool:
    """Say whether a definition has a hazard, following `hops` levels of calls in its file."""
    side = Side(source, set(headings_near(source, [(definition.start, definition.end - 1)])))
    if any(
        _hazard_kind(name) for node in ast.walk(definition.node) for name in references(side, node)
    ):
        return True
    called = [d for d in source.definitions if d.short_name in definition.mentions and hops]
    return any(has_effects(source, d, hops - 1) for d in called if d.kind == "function")


def _hazard_kind(name: str) -> str:
    """Return the kind of hazard that a dotted name is, or an empty string."""
    return next((key for key, (_, pattern) in _HAZARDS.items() if re.fullmatch(pattern, name)), "")

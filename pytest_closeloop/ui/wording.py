"""The phrases that the terminal and the Markdown report share."""

from ..core.text import count
from ..sessions.result import SessionResult


def headline(result: SessionResult) -> str:
    parts = []
    if result.fixed:
        parts.append(f"{len(result.fixed)} fixed")
    if result.remaining:
        parts.append(f"{len(result.remaining)} still failing")
    if result.flags:
        parts.append(count(len(result.flags), "flag"))
    if result.fixes:
        parts.append("applied" if result.applied else "not applied")
    return ", ".join(parts) or result.outcome


def spending(tokens: int, cost_usd: float | None) -> str:
    cost = "" if cost_usd is None else f", ${cost_usd:.{2 if cost_usd >= 0.1 else 4}f}"
    return f"{count(tokens, 'token')}{cost}"


def cost(result: SessionResult) -> str:
    if not result.iterations:
        return f"no model request, {result.seconds:.1f} s"
    requests = f"{count(result.iterations, 'request')} to {', '.join(result.models)}"
    unpriced = ", price unknown" if result.cost_usd is None else ""
    return (
        f"{requests}, {spending(result.tokens, result.cost_usd)}{unpriced}, {result.seconds:.1f} s"
    )


def next_command(result: SessionResult) -> str:
    states = {fix.state for fix in result.fixes}
    if not result.id:
        return ""
    if "offered" in states and result.flags:
        return f"Next: closeloop review {result.id}  (or: closeloop apply)"
    if "offered" in states:
        return f"Next: closeloop apply {result.id}  (or: closeloop review)"
    if "applied" in states:
        return f"To undo: closeloop revert {result.id}"
    return f"Details: closeloop log {result.id}"

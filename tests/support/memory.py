"""Projects that exist only in memory, for the stages that run no test."""

from dataclasses import replace
from pathlib import Path

from pytest_closeloop.core.redact import Redactor
from pytest_closeloop.core.tree import Tree
from pytest_closeloop.edits.patching import make_patch
from pytest_closeloop.fixers.model.replies import read_reply
from pytest_closeloop.guard.roles import Roles
from pytest_closeloop.records import Excerpt, Invocation, Proposal
from pytest_closeloop.sessions import hunks, store
from pytest_closeloop.sessions.files import read_or_none
from pytest_closeloop.sessions.result import Fix, Ledger, Step, empty_result
from pytest_closeloop.settings import Settings


def tree_of(files):
    data = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    return Tree(frozenset(data), data.__getitem__)


def roles_of(tree, settings=None, nodeids=(), **invocation):
    root = Path("/project")
    return Roles(tree, Invocation(root, root, **invocation), settings or Settings(), nodeids)


def proposal_in(reply, cut_off=False):
    """None if the reply holds no edit."""
    return next((a for a in read_reply(reply, cut_off=cut_off) if isinstance(a, Proposal)), None)


def patch_from(files, reply, **options):
    return outcome_of(files, reply, **options).patch


def outcome_of(files, reply, *, cut_off=False, redactor=None):
    """The patch and the notes for a reply from a model that was shown the first file."""
    tree = tree_of(files)
    proposal = replace(proposal_in(reply, cut_off), shown=(Excerpt(next(iter(files)), ""),))
    return make_patch(proposal, tree, redactor or Redactor([]), roles_of(tree).is_test_module)


def edited(source, reply, path="m.py"):
    [change] = patch_from({path: source}, reply).changes
    return change.after.decode() if isinstance(source, str) else change.after


def saved_session(root, *fixes):
    """A session on disk with one fix for each mapping of paths to their new text."""
    session, steps = store.create(root), []
    for files in fixes:
        changes = [(path, read_or_none(root / path), text.encode()) for path, text in files.items()]
        forward = tuple(hunks.record(path, old, new) for path, old, new in changes)
        backward = tuple(hunks.record(path, new, old) for path, old, new in changes)
        steps.append(Step(forward, backward, ""))
    result = replace(
        empty_result("fixed", "success"),
        id=session.id,
        fixes=(Fix(("test_it.py::test_it",), "a test", "", (), (), ""),) * len(fixes),
    )
    session.save(result, Ledger(tuple(steps)), {})
    return session

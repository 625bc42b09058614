"""Notices a command line that leaves out tests, which a patch could then break unseen."""

import posixpath
from collections.abc import Sequence

from ..core.tree import Tree
from ..guard.roles import Roles
from ..records import Invocation, collectors_of


def is_less_than_the_suite(invocation: Invocation, tree: Tree, roles: Roles) -> bool:
    testpaths = [path.partition("*")[0] for path in invocation.testpaths]
    suite = (p for p in tree.paths if roles.is_test_module(p) and _is_under(p, testpaths))
    return invocation.has_keyword or not all(_is_under(p, invocation.named_paths) for p in suite)


def _is_under(path: str, folders: Sequence[str]) -> bool:
    return not folders or any(posixpath.normpath(f) in collectors_of(path) for f in folders)

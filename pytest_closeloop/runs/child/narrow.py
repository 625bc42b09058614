"""This module collects only the files that a job needs, and keeps only its tests.

Ids are filtered, not passed as arguments: that is slow, and one that is gone ends the run.
"""

import os
from collections.abc import Generator
from pathlib import Path

import pytest

from ...core.ids import Address, file_of
from ...records import collectors_of, function_of
from ..capture.recorder import without_group
from ..protocol import Job, Listed, Send


class Narrow:
    """Narrow runs a job's `tests` and leaves out those that it lists in `without`."""

    def __init__(self, job: Job, send: Send) -> None:
        self._job = job
        self._send = send
        self._order = {nodeid: place for place, nodeid in enumerate(job.tests or ())}
        self._files = {Path(job.root, file_of(nodeid)) for nodeid in self._order}
        self._folders = {folder for file in self._files for folder in file.parents}
        is_narrow = job.tests is not None and not job.lists_all
        self._skips_files = is_narrow and all(file.exists() for file in self._files)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        needed = collection_path in self._files or collection_path in self._folders
        if needed or not self._skips_files or not self._files.isdisjoint(collection_path.parents):
            return None
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        yield
        ids = {item: without_group(item.nodeid, config) for item in items}
        if self._job.lists_all:
            self._send(Listed(tuple(ids.values())))
        # An id that is gone is a collector's, or that of a case whose parameters changed.
        gone = {function_of(nodeid) for nodeid in self._order.keys() - ids.values()}
        gone.update([""] if self._job.tests is None else [])
        unwanted = set(self._job.without)
        items[:] = [
            item
            for item, nodeid in ids.items()
            if nodeid in self._order or not gone.isdisjoint(collectors_of(function_of(nodeid)))
            if nodeid not in unwanted and function_of(nodeid) not in unwanted
        ]
        if self._job.order == "tests":
            items.sort(key=lambda item: self._order.get(ids[item], -1))
        elif self._job.order == "files":
            files = {file_of(nodeid): n for nodeid, n in reversed(self._order.items())}
            items.sort(key=lambda item: files.get(file_of(ids[item]), -1))


class ExistingArguments:
    """This plugin runs those of the command line's paths and node ids that exist in this tree.

    The command line may name a test that the change adds. On the old tree, pytest would then
    refuse to run any test.
    """

    def __init__(self, config: pytest.Config) -> None:
        named = list(map(Address.parse, config.args))
        self._named = [(Path(os.path.abspath(path)), name) for path, name in named]
        config.args = list(dict.fromkeys(path for path, _ in named if os.path.exists(path)))

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if any(name for _, name in self._named):
            items[:] = filter(self._is_named, items)

    def _is_named(self, item: pytest.Item) -> bool:
        own = Address.parse(item.nodeid).name
        return any(
            item.path.is_relative_to(path)
            and (name in ("", own) or own.startswith((f"{name}::", f"{name}[")))
            for path, name in self._named
        )

"""Collects only the files that a job needs, and keeps only its tests.

Ids are filtered, not passed as arguments: that is slow, and one that is gone ends the run.
"""

from collections.abc import Generator
from pathlib import Path

import pytest

from ...records import collectors_of, function_of
from ..capture.recorder import without_group
from ..protocol import Job, Listed, Send


class Narrow:
    def __init__(self, job: Job, send: Send) -> None:
        self._send = send if job.lists_all else None
        self._order = {nodeid: place for place, nodeid in enumerate(job.tests or ())}
        self._by = job.order
        self._files = {Path(job.root, nodeid.partition("::")[0]) for nodeid in self._order}
        self._folders = {folder for file in self._files for folder in file.parents}
        self._skips_files = not job.lists_all and all(file.exists() for file in self._files)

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
        if self._send:
            self._send(Listed(tuple(ids.values())))
        # An id that is gone is a collector's, or that of a case whose parameters changed.
        gone = {function_of(nodeid) for nodeid in self._order.keys() - ids.values()}
        items[:] = [
            item
            for item, nodeid in ids.items()
            if nodeid in self._order or not gone.isdisjoint(collectors_of(function_of(nodeid)))
        ]
        if self._by == "tests":
            items.sort(key=lambda item: self._order.get(ids[item], -1))
        elif self._by == "files":
            files = {nodeid.partition("::")[0]: n for nodeid, n in reversed(self._order.items())}
            items.sort(key=lambda item: files.get(ids[item].partition("::")[0], -1))

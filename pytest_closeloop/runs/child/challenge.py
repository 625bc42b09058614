"""This module runs a test module that a model wrote, in contained forks.

The child first collects the user's own test module as usual, which loads the conftest files and
the project. Even importing the model's module runs its code, so only a fork does that.
"""

from functools import cached_property
from pathlib import Path

import pytest

from ...records import Failure
from ..capture.recorder import Recorder
from ..protocol import BLOCKED, UNFINISHED, Challenging, ChildMessage, Finished, Job, Send
from .containment import NoResult, map_contained
from .forked import ForkedTests


class ChallengeRunner(ForkedTests):
    """This plugin runs a `Challenging` job in place of the tests."""

    silenced = (Recorder,)

    def __init__(self, job: Job, challenging: Challenging, send: Send) -> None:
        super().__init__(job.folder)
        self._challenging = challenging
        self._send = send
        self._file = Path(job.root, challenging.path)
        self._writable = (job.top, job.folder) if challenging.is_contained else None
        self._folder: pytest.Directory | None = None
        self._messages: list[ChildMessage] = []  # A fork gathers these, as it can send nothing.

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Directory) and collector.path == self._file.parent:
            self._folder = collector

    def run_all(self, items: list[pytest.Item]) -> None:
        """List the module's tests in one fork, and run them in the next."""
        if self._folder is None:  # A conftest above it could not be imported.
            return
        config, seconds = self._folder.config, self._challenging.seconds
        config.pluginmanager.register(Recorder(config, self._messages.append))
        self._file.write_text(self._challenging.text, "utf-8")
        [listed] = map_contained(self._list_tests, [None], seconds, self._writable)
        nodeids, messages = ([], listed) if isinstance(listed, NoResult) else listed
        self._pass_on(self._challenging.path, messages)
        endings = map_contained(self._run_test, range(len(nodeids)), seconds, self._writable)
        for nodeid, messages in zip(nodeids, endings, strict=True):
            self._pass_on(nodeid, messages)

    def _pass_on(self, nodeid: str, messages: list[ChildMessage] | NoResult) -> None:
        if isinstance(messages, NoResult):
            exception = BLOCKED if messages is NoResult.BLOCKED else UNFINISHED
            failure = Failure(nodeid, "call", exception, messages.value)
            messages = [Finished(nodeid, "failed", failure=failure)]
        for message in messages:
            self._send(message)

    @cached_property
    def _items(self) -> list[pytest.Item]:
        """Collect the module. Each fork does so anew."""
        assert self._folder
        session, hook = self._folder.session, self._folder.ihook
        module = hook.pytest_pycollect_makemodule(module_path=self._file, parent=self._folder)
        # A test that the module only imports from the user's module is not one of its own.
        items = [item for item in session.genitems(module) if item.reportinfo()[0] == self._file]
        # Plugins may add marks here. What they deselect, as for the user's `-k`, still runs.
        hook.pytest_collection_modifyitems(session=session, config=session.config, items=[*items])
        return items

    def _list_tests(self, _: None) -> tuple[list[str], list[ChildMessage]]:
        return [item.nodeid for item in self._items], self._take_messages()

    def _run_test(self, place: int) -> list[ChildMessage]:
        self.run_nth(self._items, place)
        return self._take_messages()

    def _take_messages(self) -> list[ChildMessage]:
        taken = list(self._messages)
        self._messages.clear()
        return taken

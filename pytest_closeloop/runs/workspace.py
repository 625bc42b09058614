"""Makes the scratch copy and its runner in the background, and clears them away afterwards."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from ..core.clock import Clock
from ..records import Invocation
from ..settings import Settings
from .processes import Supervisor
from .runner import Runner
from .scratch.copy import Scratch
from .scratch.temp_folder import new_temp_folder, remove


class Workspace:
    """A Workspace owns a session's clock, temporary folder and child processes.

    It starts copying at once, in a thread, so that the copy overlaps with loading the plugin.
    """

    def __init__(self, invocation: Invocation, settings: Settings, spent: float = 0) -> None:
        """Start copying. `spent` is how much of max_seconds an earlier workspace has used."""
        self.clock = Clock(settings.max_seconds, spent)
        self._cleanup = ExitStack()
        self._thread = ThreadPoolExecutor(1)
        self._runner = self._thread.submit(self._prepare, invocation, settings)

    def _prepare(self, invocation: Invocation, settings: Settings) -> Runner:
        temp_folder = new_temp_folder()
        self._cleanup.callback(remove, temp_folder)
        supervisor = Supervisor(temp_folder)
        self._cleanup.callback(supervisor.close)
        copy = Scratch(temp_folder, invocation, settings, self.clock)
        return Runner(invocation, copy, supervisor, self.clock, settings.max_memory_mb)

    def runner(self) -> Runner:
        """Wait for the copy and return its runner, or raise what kept it from being made."""
        return self._runner.result()

    def copy(self) -> Scratch | None:
        """Wait for the copy and return it, or None if it could not be made."""
        return None if self._runner.exception() else self.runner().scratch

    def close(self) -> None:
        """End all children and remove the temporary folder."""
        self.clock.expire()  # This stops the copying if it is still under way.
        self._thread.shutdown()
        self._cleanup.close()

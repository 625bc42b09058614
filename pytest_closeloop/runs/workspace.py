"""The scratch copy and its child processes, made in the background and always cleared away."""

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
    """Starts copying at once, in a thread, so that it overlaps with loading the plugin."""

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
        """Waits until the copy is ready, or raises what kept it from being made."""
        return self._runner.result()

    def copy(self) -> Scratch | None:
        """Waits as `runner` does, but leaves an error for that to raise."""
        return None if self._runner.exception() else self.runner().scratch

    def close(self) -> None:
        self.clock.expire()  # Ends a copy that is still under way.
        self._thread.shutdown()
        self._cleanup.close()

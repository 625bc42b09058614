"""This module answers a job's two questions about imports."""

import importlib

from ..capture.modules import loaded_files
from ..capture.tracer import Locator
from ..protocol import Alive, DeadImports, Imported, Job, Send


def report_imports(job: Job, send: Send) -> None:
    """Send which of the job's patched files were imported, and which of its imports are dead.

    This runs as pytest cleans up. Django is set up by then, and pytest also cleans up after an
    import error that kept it from starting.
    """
    locate = Locator(job.root, job.top)
    if job.patched:
        send(Imported(tuple({locate(file) for _, file in loaded_files()} & set(job.patched))))
    dead = []
    for name in job.imports:
        send(Alive())
        dead += [name] if _is_dead(*name.split(":")) else []
    if dead:
        send(DeadImports(tuple(dead)))


def _is_dead(module: str, name: str = "") -> bool:
    """Say whether an import fails because its module or its name is gone.

    Any other error, such as an optional dependency that is not installed, says nothing about that.
    """
    try:
        loaded = importlib.import_module(module)
    except BaseException as error:
        return isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
    try:
        return bool(name) and not hasattr(loaded, name) and _is_dead(f"{module}.{name}")
    except Exception as error:  # A module's `__getattr__` may say where the name has gone.
        return isinstance(error, ImportError)

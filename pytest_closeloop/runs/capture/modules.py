"""This module lists the modules that the process has imported."""

import sys
from collections.abc import Iterator


def loaded_files() -> Iterator[tuple[str, str]]:
    """Yield the name and file of each imported module, without waking lazy ones."""
    for name, module in list(sys.modules.items()):
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str):
            yield name, file

"""This script is a child pytest process. It starts ahead of time, and waits for its job.

It usually waits inside pytest, just before the first conftest is loaded. If a plugin imports
project code even earlier, it has to wait here, or it would run the code of the last candidate.
"""

import gc
import importlib
import os
import runpy
import sys


def main() -> None:
    importable, waits, *args = sys.argv[1:]
    sys.path[:1] = [os.getcwd()] if importable == "cwd" else []
    if waits == "before-pytest":
        sys.stdin.readline()
        importlib.invalidate_caches()
    gc.disable()  # Loading pytest makes no garbage, only work for the collector.
    importlib.import_module("pytest_closeloop.runs.child.plugin")  # This loads pytest too.
    gc.freeze()  # The collector need never look at those objects again.
    gc.enable()
    sys.argv[1:] = args
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()

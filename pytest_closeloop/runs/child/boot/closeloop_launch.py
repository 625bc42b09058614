"""This script is a pytest process that starts ahead of time, and then waits for jobs.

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
    # The output is the pipe for `waiting`'s answers. Whatever is printed goes to the log instead.
    os.environ["PYTEST_CLOSELOOP_SERVER"] = str(os.dup(1))
    os.dup2(2, 1)
    del sys.path[0]
    gc.disable()  # Loading pytest makes no garbage, only work for the collector.
    if waits == "before-pytest":
        importlib.import_module("pytest_closeloop.runs.child.waiting").wait_for_job()
    sys.path[:0] = [os.getcwd()] if importable == "cwd" else []
    importlib.import_module("pytest_closeloop.runs.child.plugin")  # This loads pytest too.
    gc.freeze()  # The collector need never look at those objects again.
    gc.enable()
    sys.argv[1:] = args
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()

"""A child pytest process. It starts ahead of time, and waits for its job.

Nothing of the project is imported before the job arrives.
"""

import importlib
import json
import os
import runpy
import sys


def main() -> None:
    del sys.path[0]
    importlib.import_module("pytest")
    importlib.import_module("pytest_closeloop.runs.inside.preload")
    line = sys.stdin.readline()
    if not line:
        return
    order = json.loads(line)
    os.chdir(order["cwd"])
    os.environ.update(order["env"])
    if order["cwd_importable"]:
        sys.path.insert(0, order["cwd"])
    importlib.invalidate_caches()
    sys.argv[1:] = order["args"]
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()

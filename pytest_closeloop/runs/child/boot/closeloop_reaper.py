"""This script outlives a killed session, to end its children and remove its scratch folder.

It reads `+pid` and `-pid` lines from a pipe, which closes when the session ends, however it ends.
"""

import os
import sys


def main() -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    import shutil
    import signal
    import subprocess
    import time
    from contextlib import suppress

    for group in groups:
        with suppress(OSError):
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(group)], check=False)
            else:
                os.killpg(group, signal.SIGKILL)
    for seconds in (0, 0.5, 2):  # A process that is dying may still hold files, or write some.
        if os.path.exists(sys.argv[1]):
            time.sleep(seconds)
            shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()

"""Outlives a session that is killed, to end its children and remove its scratch folder.

Reads `+pid` and `-pid` lines. The pipe closes when the session ends, however it ends.
"""

import os
import sys


def main() -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    import shutil
    import signal
    from contextlib import suppress

    for group in groups:
        with suppress(OSError):
            if sys.platform == "win32":
                os.kill(group, signal.SIGTERM)
            else:
                os.killpg(group, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()

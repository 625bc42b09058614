"""Stands in for a model, so that the example runs with no key. Its replies are fixed."""

import sys


def edit(path: str, old: str, new: str) -> str:
    return f"{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"


REPLIES = [
    "Python 3.10 moved Mapping to collections.abc.\n"
    + edit("shop/settings.py", "from collections import", "from collections.abc import"),
    "READ inspect::getfullargspec",
    "Python 3.11 removed getargspec.\n" + edit("shop/plugins.py", "getargspec", "getfullargspec"),
]
turn = sys.stdin.read().count("\n[assistant]\n")
print(REPLIES[turn] if turn < len(REPLIES) else "GIVE UP: there are no more replies.")

"""Parses the lines `DELETE path`, `DELETE path::name` and `MOVE old -> new`."""

import re

from ....core.ids import Address
from ....records import Deletion, Move
from .defect import Defect

_COMMAND = re.compile(r"[\s*>-]*(?:\d\. )?[*`]*(DELETE|MOVE)[:*]* +(.{1,500})$")
_PATH = re.compile(r"\S+|.*/\S*\.\w+(::\S+)?")  # A path may have spaces only in its folders' names.


def read_command(line: str) -> Deletion | Move | None:
    """Return the edit that a line asks for, or None for prose.

    Such prose is "DELETE FROM orders is slow", or an HTTP route like "DELETE /items/{id}".
    Raise Defect if it starts with a Python file but is no valid command: `DELETE a.py and b.py`.
    """
    if len(line) > 600 or not (found := _COMMAND.match(line)):
        return None
    subject = re.sub(r"\s+(#.*|\(.*\))$", "", found[2].strip())
    paths = [part.strip("`*'\" ").rstrip(".`") for part in re.split(r" *-+> *| *→ *| to ", subject)]
    is_route = paths[0].startswith("/") and not re.search(r"\.\w+(::|$)", paths[0])
    if all(map(_PATH.fullmatch, paths)) and not is_route:
        if found[1] == "DELETE" and len(paths) == 1:
            path, name = Address.parse(paths[0])
            return Deletion(path, name.replace("::", ".").removesuffix("()"))
        if found[1] == "MOVE" and len(paths) == 2 and "::" not in subject:
            return Move(*paths)
    if re.match(r"\W*[\w/-]+\.py\b", subject):
        raise Defect(
            "A DELETE or MOVE line could not be read. Write `DELETE path`, `DELETE path::name` or "
            "`MOVE old/path -> new/path`, each alone on a line. MOVE takes whole files."
        )
    return None

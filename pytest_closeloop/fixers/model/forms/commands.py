"""The lines `DELETE path`, `DELETE path::name` and `MOVE old -> new`."""

import re

from ....records import Deletion, Move
from .defect import Defect

_COMMAND = re.compile(r"[\s*>-]*(?:\d\. )?[*`]*(DELETE|MOVE)[:*]* +(.{1,500})$")
_PATH = re.compile(r"\S+|.*/\S*\.\w+(::\S+)?")  # With a space, only in the name of a folder.


def read_command(line: str) -> Deletion | Move | None:
    """None for prose, such as "DELETE FROM orders is slow"."""
    if len(line) > 600 or not (found := _COMMAND.match(line)):
        return None
    subject = re.sub(r"\s+(#.*|\(.*\))$", "", found[2].strip())
    paths = [part.strip("`*'\" ").rstrip(".`") for part in re.split(r" *-+> *| *→ *| to ", subject)]
    if all(map(_PATH.fullmatch, paths)):
        if found[1] == "DELETE" and len(paths) == 1:
            path, _, name = paths[0].partition("::")
            return Deletion(path, name.replace("::", ".").removesuffix("()"))
        if found[1] == "MOVE" and len(paths) == 2 and "::" not in subject:
            return Move(*paths)
    if re.match(r"\W*[\w/-]+\.py\b", subject):
        raise Defect(
            "Write `DELETE path`, `DELETE path::name` or `MOVE old/path -> new/path`, "
            "each alone on a line. MOVE takes whole files."
        )
    return None

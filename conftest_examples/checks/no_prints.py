"""A tiny linter."""

import sys
from pathlib import Path

if "print(" in Path("area.py").read_text():
    sys.exit("area.py: remove the call to print")

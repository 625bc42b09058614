"""Draw docs/run.svg from a real run on the first example, with whatever fixer is configured."""

import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = (
    ("pytest", "pytest --closeloop --tb=no --no-header"),
    ("pytest_closeloop", "closeloop apply"),
)


def main() -> None:
    console = Console(record=True, width=80, file=io.StringIO())
    with TemporaryDirectory() as temporary:
        example = ROOT / "conftest_examples" / "first_repair"
        folder = shutil.copytree(
            example, Path(temporary, "shop"), ignore=shutil.ignore_patterns(".*")
        )
        for module, command in COMMANDS:
            run = subprocess.run(
                [sys.executable, "-m", module, *command.split()[1:]],
                cwd=folder,
                env=os.environ | {"PY_COLORS": "1", "COLUMNS": "80"},
                capture_output=True,
                text=True,
            )
            console.print(Text(f"$ {command}", "bold"))
            console.print(Text.from_ansi(run.stdout.rstrip()))
    picture = console.export_svg(title="pytest-closeloop").replace(
        "<text ", '<text xml:space="preserve" '
    )
    without_web_fonts = re.sub(r"(?s)@font-face \{.*?\}\s*", "", picture)
    (ROOT / "docs" / "run.svg").write_text(without_web_fonts, encoding="utf-8")


if __name__ == "__main__":
    main()

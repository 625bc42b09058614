"""Copy an example aside, show it red, repair it, apply the patch, and show it green."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_closeloop.settings import load

EXAMPLE = Path(__file__).resolve().parents[1] / "conftest_examples" / "first_repair"
MODULES = {"pytest": "pytest", "closeloop": "pytest_closeloop"}


def run(folder: Path, command: str) -> int:
    print(f"\n$ {command}", flush=True)
    program, *args = command.split()
    return subprocess.run([sys.executable, "-m", MODULES[program], *args], cwd=folder).returncode


def main(example: Path) -> str | None:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary, example.name)
        shutil.copytree(example, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        if load(folder, os.environ).uses_model(os.environ):
            print("A model is configured, so the demo uses it.")
        else:
            print("No model is configured, so the demo uses the built-in fixer.")
        if run(folder, "pytest -q --tb=short") == 0:
            return f"The example is already green. Break something in {example}."
        run(folder, "pytest --closeloop --tb=no --no-header")
        if run(folder, "closeloop apply") or run(folder, "pytest -q"):
            return "The demo did not end green."
    print(f"\nDone, in a copy. Break {example / 'shop.py'} in another way and run it again.")
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve() if sys.argv[1:] else EXAMPLE))

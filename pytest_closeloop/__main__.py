"""Runs the `closeloop` command for `python -m pytest_closeloop`."""

from .cli import main

raise SystemExit(main())

"""Writes the files that `--closeloop-report` and `--closeloop-markdown` ask for."""

import pytest

from ..sessions.result import SessionResult
from ..sessions.store import as_json


def write_reports(config: pytest.Config, result: SessionResult) -> str:
    """Write the requested reports. Return a line for each that could not be written."""
    contents, problems = {}, []
    if config.option.closeloop_report:
        contents[config.option.closeloop_report] = as_json(result)
    if config.option.closeloop_markdown:
        from ..ui.markdown import markdown

        contents[config.option.closeloop_markdown] = markdown(result, config.rootpath).encode()
    for name, data in contents.items():
        path = config.invocation_params.dir / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Write in place, since the path may be a pipe or a file that CI holds open.
            path.write_bytes(data)
        except OSError as error:
            problems.append(f"closeloop: cannot write the report {name}: {error.strerror}")
    return "\n".join(problems)

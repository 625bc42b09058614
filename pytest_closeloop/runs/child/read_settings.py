"""This script prints pytest's root and settings as JSON, and stops before any conftest.

It runs as a process of its own, because pytest imports its plugins, which may be project code.
"""

import json
import sys
import sysconfig
from collections.abc import Generator
from itertools import starmap

import pytest

from ...core.platforms import is_installed
from ..capture.modules import loaded_files


def _may_be_the_projects(module: str, file: str) -> bool:
    """Say whether a module is neither ours, nor installed, nor of the standard library."""
    is_ours = module.partition(".")[0] in ("__main__", "pytest_closeloop")
    return not (is_ours or is_installed(file) or file.startswith(sysconfig.get_path("stdlib")))


class _Printer:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        options = early_config.known_args_namespace
        found = {
            "root": str(early_config.rootpath),
            "ini": str(early_config.inipath or ""),
            "names_ini": bool(options.inifilename),
            "names_root": bool(options.rootdir),
            "python_files": early_config.getini("python_files"),
            "testpaths": early_config.getini("testpaths"),
            "has_cache": early_config.pluginmanager.has_plugin("cacheprovider"),
            "named_paths": options.file_or_dir,
            "has_keyword": bool(options.keyword),
            "plugins_import_project": any(starmap(_may_be_the_projects, loaded_files())),
        }
        print(f"\n{json.dumps(found)}")
        raise SystemExit
        yield


if __name__ == "__main__":
    sys.exit(pytest.main(sys.argv[1:], [_Printer()]))

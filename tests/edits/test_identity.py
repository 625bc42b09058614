"""Replacing a definition with itself changes no byte."""

import importlib
from pathlib import Path

import pytest

from pytest_closeloop.core.source import Source
from support.identity import changed_by_themselves


@pytest.mark.parametrize(
    ("module", "newline"), [("enum", b"\n"), ("textwrap", b"\r\n"), ("_pytest.nodes", b"\n")]
)
def test_real_code(module, newline):
    data = Path(importlib.import_module(module).__file__).read_bytes().replace(b"\n", newline)
    source = Source("m.py", data)
    assert list(changed_by_themselves(source, source.definitions)) == []

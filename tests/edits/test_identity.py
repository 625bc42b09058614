"""Replacing a definition with itself changes no byte."""

import importlib
import random
from pathlib import Path

import pytest

from pytest_closeloop.source import Source
from support.identity import changed_by_themselves


@pytest.mark.parametrize("module", ["argparse", "enum", "textwrap", "_pytest.fixtures"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_sample_of_real_code(module, newline):
    data = Path(importlib.import_module(module).__file__).read_bytes().replace(b"\n", newline)
    source = Source("m.py", data)
    sample = random.Random(len(newline)).sample(
        source.definitions, min(len(source.definitions), 20)
    )
    assert list(changed_by_themselves(source, sample)) == []

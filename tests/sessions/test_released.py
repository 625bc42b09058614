"""Sessions that a release saved open, whole, in every later one.

Each folder in `released/` is a repair of the shop, exactly as a release wrote it. Add one when the
format changes, and never edit those that are there.
"""

import json
import shutil
from pathlib import Path

import pytest

from support.shop import CART, CURE, CURED, wrong


@pytest.fixture(params=sorted(Path(__file__).with_name("released").iterdir()), ids=lambda p: p.name)
def saved(request, shop):
    return shutil.copytree(request.param, shop.root / ".closeloop/sessions" / request.param.name)


def test_every_field_and_event_is_still_there(shop, saved):
    shown = json.loads(shop.run("closeloop", "show", "--json").output)
    released = json.loads((saved / "session.json").read_bytes())
    for fix, as_released in zip(shown["fixes"], released.pop("fixes"), strict=True):
        assert fix.items() >= as_released.items()
    assert shown.items() >= released.items()
    log = shop.run("closeloop", "log", "--full").output
    for expected in ("Failing: ", "price + 7 * count", "READ cart.py::label", CURE, "(success)"):
        assert expected in log


def test_it_applies_and_reverts(shop, saved):
    assert (shop.run("closeloop", "apply").status, shop.read("cart.py")) == (0, CURED)
    assert (shop.run("closeloop", "revert").status, shop.read("cart.py")) == (0, CART.encode())


@pytest.mark.no_replay
def test_its_fix_is_remembered(shop, saved):
    run = shop.loop([wrong(0)])
    assert (run.fixed, run.requests) == (True, [])

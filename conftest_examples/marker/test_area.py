import area
import pytest


@pytest.mark.closeloop(hint="The area is the product of the sides.")
def test_rectangle():
    assert area.rectangle(3, 4) == 12
    assert area.rectangle(5, 1) == 5


@pytest.mark.closeloop(skip=True)
def test_circle_which_i_want_to_write_myself():
    assert round(area.circle(1), 2) == 3.14

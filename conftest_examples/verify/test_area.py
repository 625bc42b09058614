from area import rectangle


def test_rectangle():
    assert rectangle(3, 4) == 12
    assert rectangle(5, 1) == 5

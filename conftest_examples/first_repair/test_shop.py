from shop import subtotal, total


def test_subtotal():
    assert subtotal([(250, 3), (100, 1)]) == 850


def test_small_order_pays_shipping():
    assert total([(4999, 1)]) == 5489


def test_order_at_the_limit_ships_free():
    assert total([(2500, 2)]) == 5000


def test_large_order_ships_free():
    assert total([(2000, 4)]) == 8000
